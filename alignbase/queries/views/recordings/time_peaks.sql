-- When each layer's score is highest. time_low and time_high are the 95% interval of that time.
-- empty: No target has a time axis.
-- column is_best: Whether this layer has the model's highest peak
-- show: study, model, input, target, trained_on, measure, controls, layer, time, time_low, time_high, score, chance, p, is_best
-- report: 17 Peak latencies
SELECT
    study, source, model, input, condition, target, measure, nullif(controls, '') AS controls, layer, time, time_low,
    time_high, score, p,
    row_number() OVER (
        PARTITION BY run_id, model, input, condition, target, measure, controls ORDER BY score DESC, layer
    ) = 1 AS is_best,
    n_items, family, position, run_id, job_key, chance, trained_on
FROM current_runs
JOIN peak_times USING (run_id)
JOIN models USING (run_id, model)
JOIN (SELECT * EXCLUDE (job_key, score, p) FROM time_scores)
    USING (run_id, model, input, condition, target, measure, controls, layer, time)
LEFT JOIN (FROM trained_targets, (SELECT measure FROM held_out_measures WHERE fitted_by IS NOT NULL))
    USING (run_id, condition, target, measure)
ORDER BY study, measure DESC, condition, target, position, input, nullif(controls, '') NULLS FIRST, layer
