-- Each model's best layer under every measure. Scores under different measures are not comparable.
-- column p: The p-value of the maximum over layers, and over an atlas's regions; empty on published rows
-- column p_uncorrected: The same without the correction over regions
-- column reliable_target: Whether the target's participants agree more than by chance; empty for one RDM
-- column p_paper: The p-value by the concept paper's test, which treats pairs as independent and ignores the picking of the layer
-- column depth: The layer's place among those scored, from 0 at the first to 1 at the last; empty if there is one
-- column inference: How its tests and intervals were made: by 'resampling', or by 'large-sample' methods
-- show: study, source, model, input, condition, target, measure, layer, layer_name, score, ci_low, ci_high, p, held_out
-- show: chance, plain_score
SELECT
    study, source, model, input, condition, target, measure, layer, layer_name, score,
    best_layers.ci_low, best_layers.ci_high, coalesce(p_best, best_layers.p) AS p, p_paper, held_out, baseline,
    reliable AS reliable_target,
    resampled_over, n_items, n_pairs, family, position, run_id, best_layers.job_key, adjusted_score,
    (layer - 1) / nullif(n_layers - 1, 0) AS depth, tags,
    CASE WHEN large_sample THEN 'large-sample' WHEN source = 'computed' THEN 'resampling' END AS inference,
    best_layers.p AS p_uncorrected, chance, plain_score
FROM current_runs
JOIN best_layers USING (run_id)
JOIN scores USING (run_id, model, input, condition, target, measure, layer)
JOIN pairings USING (run_id, model, input, condition, target, measure)
JOIN tagged_models USING (run_id, model)
LEFT JOIN region_tests USING (run_id, model, input, condition, target, measure, layer)
LEFT JOIN ceilings USING (run_id, condition, target, measure)
ORDER BY study, source, measure, condition, target, score DESC, position, input
