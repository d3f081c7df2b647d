-- Every layer's score under every measure. Scores under different measures are not comparable.
-- column p: One-sided p-value from permuting items, or for encoding from the bootstrap; corrected over an atlas's regions
-- column p_uncorrected: The same without the correction over regions
-- column family: The model's family
-- column position: The model's place in the study file or the paper
-- column depth: The layer's place among those scored, from 0 at the first to 1 at the last; empty if there is one
-- column is_best: Whether this is the model's best layer for the target
-- column differs_from_best: Whether p_gap is under 0.05
-- column differs_from_best_paper: The paper's asterisk: its test against the best layer, Bonferroni over layers - 1
-- show: study, source, model, input, condition, target, measure, layer, layer_name, score, ci_low, ci_high, p, is_best
-- report: 21 Every layer, by other measures
-- report-where: measure NOT IN ('spearman', 'triplets')
SELECT
    study, source, model, input, condition, target, measure,
    scores.layer, layer_name, score, scores.ci_low, scores.ci_high, coalesce(region_tests.p, scores.p) AS p,
    p_paper, baseline,
    coalesce(scores.layer = best_layers.layer, false) AS is_best,
    gap, gap_ci_low, gap_ci_high, p_gap,
    p_gap < 0.05 AS differs_from_best,
    p_gap_paper,
    coalesce(published_asterisk, p_gap_paper * (n_layers - 1) < 0.05) AS differs_from_best_paper,
    participant_mean, participant_ci_low, participant_ci_high,
    n_items, n_pairs, degenerate_draws, reason, family, position, run_id, scores.job_key,
    (scores.layer - 1) / nullif(n_layers - 1, 0) AS depth, tags, scores.p AS p_uncorrected,
    chance, plain_score, gain_ci_low, gain_ci_high, p_gain
FROM current_runs
JOIN scores USING (run_id)
JOIN pairings USING (run_id, model, input, condition, target, measure)
JOIN tagged_models USING (run_id, model)
LEFT JOIN region_tests USING (run_id, model, input, condition, target, measure, layer)
LEFT JOIN best_layers USING (run_id, model, input, condition, target, measure)
ORDER BY study, source, measure, condition, target, position, input, scores.layer
