-- Every layer's score at each time, by RSA, as an encoding model or by decoding.
-- empty: No target has a time axis.
-- column is_best: Whether this layer has the model's highest peak
-- column ceiling_lower: The lower noise ceiling of participant_mean
-- column ceiling_upper: The upper noise ceiling of participant_mean
-- show: study, model, input, target, measure, controls, layer, time, score, ci_low, ci_high, p
SELECT
    study, source, model, input, condition, target, measure, nullif(controls, '') AS controls, layer, time, score,
    ci_low, ci_high, p, p_participants, participant_mean,
    if(controls = '', lower, NULL) AS ceiling_lower,
    if(controls = '', upper, NULL) AS ceiling_upper, ceiling,
    coalesce(layer = best_layer, false) AS is_best, reason, family, position, run_id, time_scores.job_key, chance
FROM current_runs
JOIN time_scores USING (run_id)
JOIN models USING (run_id, model)
LEFT JOIN time_ceilings USING (run_id, condition, target, measure, time)
LEFT JOIN (
    SELECT run_id, model, input, condition, target, measure, controls, first(layer ORDER BY score DESC, layer) AS best_layer
    FROM peak_times
    GROUP BY ALL
) USING (run_id, model, input, condition, target, measure, controls)
ORDER BY study, measure, condition, target, position, input, time_scores.controls, layer, time
