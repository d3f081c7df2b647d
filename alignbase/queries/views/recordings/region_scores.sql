-- Each model's best layer on each region of an atlas, with its test corrected over the regions.
-- query: regions
-- empty: No target has scores on the regions of an `atlas`. Those that change over time are in `time-courses`.
-- column p: One-sided p-value of the maximum over the atlas's regions and the model's layers
-- show: study, atlas, model, input, condition, target, measure, layer, score, ci_low, ci_high, p, p_uncorrected
-- report: 11 Significant regions
-- report-where: p < 0.05 AND n_regions > 1
SELECT
    study, source, atlas, model, input, condition, target, measure, layer, layer_name, score, ci_low, ci_high, p,
    p_uncorrected, n_regions, depth, family, position, run_id, job_key, tags
FROM measure_best_layer
JOIN target_families USING (run_id, condition, target)
WHERE atlas IS NOT NULL
ORDER BY study, condition, atlas, measure DESC, position, input, score DESC, target
