-- Each model's best layer for each target, by Spearman's correlation.
-- everyday: 10
-- column rho: Spearman's correlation with the mean of the participants' RDMs
-- column adjusted_rho: rho without the luck of picking the layer; the interval is built around it
-- show: study, source, model, input, condition, target, layer, layer_name, rho, ci_low, ci_high, p, p_paper
-- show: held_out, reliable_target
-- report: 10 Best layers
-- score: rho
SELECT
    study, source, model, input, layer, layer_name, condition, target,
    score AS rho, ci_low, ci_high, p, p_paper, held_out, baseline, reliable_target,
    resampled_over, n_items, n_pairs, family, position, run_id, job_key, adjusted_score AS adjusted_rho, depth, tags,
    inference, p_uncorrected
FROM measure_best_layer
WHERE measure = 'spearman'
