-- How well a target's channels predict each layer's vectors, or a model's classes, on held-out items.
-- empty: No study has decoders. Add [decoding] to one whose targets have `responses`.
-- column measure: decoding for vectors, or classification
-- column accuracy: For vectors the pairwise accuracy, and for classes the balanced accuracy, averaged over participants
-- column p: One-sided bootstrap p-value against chance, with these participants; corrected over an atlas's regions, but not over layers
-- column n_participants: The participants whose channels were decoded
-- show: study, model, input, condition, target, trained_on, measure, layer, layer_name, accuracy, ci_low, ci_high, p, chance
-- show: rank_accuracy, two_vs_two, is_best
-- score: accuracy
WITH fits AS (
    SELECT
        run_id, model, input, condition, target, measure, layer, max(n_classes) AS n_classes, max(n_folds) AS n_folds,
        -- An ordered sum has the same last digits on any number of threads.
        avg(rank_accuracy ORDER BY position) AS rank_accuracy, avg(two_vs_two ORDER BY position) AS two_vs_two,
        max(n_held_out) AS n_held_out, max(n_groups) AS n_groups, count(*) AS n_participants
    FROM decoding_fits
    GROUP BY ALL
)

SELECT
    study, source, model, input, condition, target, trained_on, measure, layer, layer_name, score AS accuracy, ci_low,
    ci_high, p, chance, rank_accuracy, two_vs_two, n_classes, is_best, gap, p_gap, differs_from_best, n_items, n_held_out,
    n_groups, n_folds, n_participants, reason, family, position, run_id, job_key, depth, tags, p_uncorrected
FROM measure_scores
JOIN fits USING (run_id, model, input, condition, target, measure, layer)
LEFT JOIN trained_targets USING (run_id, condition, target)
ORDER BY study, measure DESC, condition, target, position, input, layer
