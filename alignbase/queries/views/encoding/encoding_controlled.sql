-- The held-out variance that each layer explains beyond a target's controls, by banded ridge regression.
-- empty: No study has both [encoding] and a target with `controls`.
-- column is_best: Whether this layer has the model's highest unique_r2 under these controls
-- note: p is for one layer that was chosen beforehand. For the best layer, read p_best.
-- column p_uncorrected: p without Bonferroni's correction over an atlas's regions
-- column p_best_uncorrected: p_best without Bonferroni's correction over an atlas's regions
-- show: study, model, input, condition, target, controls, layer, total_r2, unique_r2, ci_low, ci_high, residual_r, p, p_best, is_best, reason
-- report: 66 Encoding beyond the controls
-- note: total_r2 and unique_r2 are gains over predicting the training mean.
SELECT
    study, source, model, input, condition, target, controls, layer, unique_r2, total_r2, ci_low, ci_high,
    if(n_regions * p > 1, 1, n_regions * p) AS p, if(n_regions * p_best > 1, 1, n_regions * p_best) AS p_best,
    unique_r2 IS NOT NULL AND row_number() OVER (
        PARTITION BY run_id, model, input, condition, target, controls ORDER BY unique_r2 DESC NULLS LAST, layer
    ) = 1 AS is_best,
    reason, family, position, run_id, job_key,
    p AS p_uncorrected, p_best AS p_best_uncorrected, residual_r
FROM current_runs
JOIN controlled_fits USING (run_id)
JOIN models USING (run_id, model)
JOIN target_families USING (run_id, condition, target)
ORDER BY study, condition, target, controls, position, input, layer
