-- Every layer's Spearman correlation with each target.
-- everyday: 20
-- query: layers
-- column rho: Spearman's correlation with the mean of the participants' RDMs
-- show: study, source, model, input, condition, target, layer, layer_name, rho, ci_low, ci_high, p, p_paper
-- show: is_best, p_gap, reason
-- report: 20 Every layer
-- score: rho
SELECT
    study, source, model, input, layer, layer_name, condition, target,
    score AS rho, ci_low, ci_high, p, p_paper, baseline, is_best,
    gap, gap_ci_low, gap_ci_high, p_gap, differs_from_best, p_gap_paper, differs_from_best_paper,
    n_items, n_pairs, degenerate_draws, reason, family, position, run_id, job_key, depth, tags, p_uncorrected
FROM measure_scores
WHERE measure = 'spearman'
