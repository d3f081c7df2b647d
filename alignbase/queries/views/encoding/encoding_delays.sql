-- How well each layer predicts a time series at each delay alone.
-- empty: No study has a target with `time_series`.
-- column is_best: Whether this is the model's best layer with all delays together
-- column r_all_delays: The layer's r with all delays together
-- note: A delay takes the penalties that were chosen for all together. It is described, and not tested.
-- show: study, model, input, condition, target, layer, delay, r, r_all_delays, is_best
-- measure: encoding
SELECT
    study, source, model, input, condition, target, layer, layer_name, delay, fits.r, scores.r AS r_all_delays,
    is_best, family, position, run_id, fits.job_key, depth, tags
FROM encoding_scores AS scores
JOIN delay_fits AS fits USING (run_id, model, input, condition, target, layer)
ORDER BY study, condition, target, position, input, layer, delay
