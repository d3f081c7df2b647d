-- Every layer's score for each participant at each time, under every measure.
-- query: participant-courses
-- empty: No target has a time axis.
-- column is_best: Whether this layer has the model's highest peak for the group
-- show: study, model, input, target, measure, controls, layer, participant, time, score
SELECT
    study, source, model, input, condition, target, measure, peaks.controls, layer, participant, own.time, own.score,
    is_best, family, position, run_id, own.job_key
FROM participant_courses AS own
JOIN time_peaks AS peaks USING (run_id, model, input, condition, target, measure, layer)
WHERE own.controls = coalesce(peaks.controls, '')
ORDER BY study, measure DESC, condition, target, position, input, own.controls, layer, participant, own.time
