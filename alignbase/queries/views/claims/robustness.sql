-- Each model's best score and rank in every variant of [robustness].
-- empty: No study has variants. Add [robustness] to its file.
-- column rho: The best layer's score under the variant's measure
-- column rank: 1 for the highest score on the target in this variant; equal scores share a rank
-- show: study, condition, target, variant, model, input, layer, rho, rank, ci_low, ci_high, p, reason
-- report: 66 Every variant
SELECT
    study, source, condition, target, variant, distance, standardize, pooling, measure, model, input, layer,
    score AS rho,
    if(score IS NULL, NULL, rank() OVER (
        PARTITION BY run_id, condition, target, variant ORDER BY round(score, 10) DESC NULLS LAST
    )) AS rank,
    ci_low, ci_high, p, reason, variant_position, family, position, run_id, job_key, fitted_by
FROM current_runs
JOIN variant_scores USING (run_id)
JOIN models USING (run_id, model)
LEFT JOIN held_out_measures USING (measure)
ORDER BY study, condition, target, variant_position, rank NULLS LAST, position, input
