-- Every layer's partial correlation with a target, given its controls.
-- empty: No target has controls. Add `controls` to one.
-- column rho: The partial Spearman correlation, or on triplets the partial correlation of distances' ranks with choices
-- column plain_rho: The same correlation without the controls, on the same pairs
-- column measure: The measure whose score is controlled
-- column is_best: Whether this layer has the model's highest rho under these controls
-- note: p is for one layer that was chosen beforehand. For the best layer, read p_best.
-- column p_uncorrected: p without Bonferroni's correction over an atlas's regions
-- column p_best_uncorrected: p_best without Bonferroni's correction over an atlas's regions
-- show: study, model, input, condition, target, controls, layer, plain_rho, rho, ci_low, ci_high, p, p_best, is_best, reason
-- report: 62 Scores given the controls
SELECT
    study, source, model, input, condition, target, controls, layer,
    score AS rho, plain_score AS plain_rho, ci_low, ci_high,
    if(n_regions * p > 1, 1, n_regions * p) AS p, if(n_regions * p_best > 1, 1, n_regions * p_best) AS p_best,
    score IS NOT NULL AND row_number() OVER (
        PARTITION BY run_id, model, input, condition, target, controls ORDER BY score DESC NULLS LAST, layer
    ) = 1 AS is_best,
    n_pairs, reason, family, position, run_id, job_key, if(targets.kind = 'triplets', 'triplets', 'spearman') AS measure,
    p AS p_uncorrected, p_best AS p_best_uncorrected
FROM current_runs
JOIN controlled_layers USING (run_id)
JOIN models USING (run_id, model)
JOIN targets USING (run_id, condition, target)
JOIN target_families USING (run_id, condition, target)
ORDER BY study, condition, target, controls, position, input, layer
