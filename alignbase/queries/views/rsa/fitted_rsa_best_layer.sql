-- Each model's best layer under fitted RSA, beside the plain model on the same held-out pairs.
-- query: fitted-rsa
-- empty: No study lists "reweighted" or "layer-mixture" among its `measures`.
-- column p: One-sided bootstrap p-value of the maximum over layers, and over an atlas's regions, for new items with these participants
-- show: study, model, input, condition, target, measure, layer, layer_name, r, ci_low, ci_high, p, plain_r, gain
-- show: gain_ci_low, gain_ci_high, p_gain
-- report: 11 Fitted RSA
-- score: r
SELECT
    scores.* EXCLUDE (is_best, gap, p_gap) REPLACE (best.ci_low AS ci_low, best.ci_high AS ci_high, best.p AS p),
    resampled_over
FROM fitted_rsa_scores AS scores
JOIN measure_best_layer AS best USING (run_id, model, input, condition, target, measure, layer)
ORDER BY scores.study, measure DESC, condition, target, r DESC, scores.position, input
