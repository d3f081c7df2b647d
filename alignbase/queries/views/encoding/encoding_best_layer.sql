-- The layer of each model that best predicts a target's channels.
-- empty: No study has encoding models. Add [encoding] to one whose targets have `responses`.
-- column p: One-sided bootstrap p-value of the maximum over layers, and over an atlas's regions, for new items with these participants
-- column held_out: The r of the layer that each fold's training items pick, on the fold's held-out items
-- column adjusted_r: r without the luck of picking the layer; the interval is built around it
-- note: `--measure encoding` gives these models to `query compare`, `query leaders` and their figures.
-- show: study, model, input, condition, target, trained_on, layer, layer_name, r, ci_low, ci_high, p, held_out, r2
-- show: identification, ceiling, normalized_r, n_significant, n_scored
-- report: 12 Best layers as encoding models
-- score: r
-- measure: encoding
-- note: r2 is against each held-out fold's own mean. n_significant and n_scored count all participants' channels together.
SELECT
    study, source, model, input, condition, target, layer, layer_name, r, best.ci_low, best.ci_high,
    coalesce(p_best, best.p) AS p,
    held_out, adjusted_score AS adjusted_r, r2, ceiling, normalized_r, ceiling_reason, predicted_rho, resampled_over,
    n_items, n_held_out, n_groups, n_folds, n_participants, n_channels, n_scored, n_significant, family, position,
    run_id, best.job_key, depth, tags, detrended_r, best.p AS p_uncorrected, identification, trained_on
FROM encoding_scores
JOIN best_layers AS best USING (run_id, model, input, condition, target, layer)
LEFT JOIN region_tests USING (run_id, model, input, condition, target, measure, layer)
WHERE measure = 'encoding'
ORDER BY study, condition, target, r DESC, position, input
