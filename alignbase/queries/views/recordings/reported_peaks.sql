-- The searchlight's peaks: each model's highest, and every significant one of any layer.
-- internal
-- column participant: The participant's number, where each has a map of their own
-- note: p is about new items with these participants, and p_participants about new participants with these items.
-- report: 16 Searchlight peaks
-- report-where: (is_best OR least(p, p_participants) < 0.05 OR n_significant > 0)
-- show: model, input, condition, target, measure, controls, participant, layer, rank, hemisphere, vertex, region, x, y, z, space
-- show: score, p, p_participants, n_significant, n_spheres
SELECT peaks.* REPLACE (recordings.position AS participant)
FROM measure_searchlight_peaks AS peaks
LEFT JOIN recordings USING (run_id, condition, target, participant)
ORDER BY study, measure DESC, condition, target, peaks.position, input, controls NULLS FIRST, recordings.position, score DESC, layer, rank
