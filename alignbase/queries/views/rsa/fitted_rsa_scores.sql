-- Fitted RSA on the pairs of held-out items, beside the plain model on the same pairs.
-- empty: No study lists "reweighted" or "layer-mixture" among its `measures`.
-- column r: Pearson's r between the predicted and the target's distances within each fold, averaged over folds
-- column p: One-sided bootstrap p-value for new items, with these participants; corrected over an atlas's regions, but not over layers
-- column plain_r: The same r with equal weights, or for a mixture that of the layer which the training items pick
-- column gain: r less plain_r
-- column p_gain: One-sided bootstrap p-value of the gain, corrected over layers and an atlas's regions
-- show: study, model, input, condition, target, measure, layer, layer_name, r, ci_low, ci_high, p, plain_r, gain, p_gain, is_best
-- score: r
-- report: 23 Significant gains from fitting weights
-- report-where: p_gain < 0.05
SELECT
    study, source, model, input, condition, target, measure, layer, layer_name, score AS r, ci_low, ci_high, p,
    plain_score AS plain_r, score - plain_score AS gain, gain_ci_low, gain_ci_high,
    if(n_regions * p_gain > 1, 1, n_regions * p_gain) AS p_gain,
    is_best, gap, p_gap, participant_mean, n_items, n_pairs, reason, family, position, run_id, job_key, depth, tags
FROM measure_scores
JOIN target_families USING (run_id, condition, target)
SEMI JOIN (FROM held_out_measures WHERE fitted_by IS NULL) USING (measure)
ORDER BY study, measure DESC, condition, target, position, input, layer
