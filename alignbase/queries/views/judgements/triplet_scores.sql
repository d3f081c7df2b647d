-- How often each layer's distances give people's choices among three items.
-- empty: No study has a target with `triplets`.
-- column accuracy: The share of people's choices that the layer's closest pair predicts; a tie shares the credit
-- column p: One-sided p-value against chance for new items, with these participants; not corrected over layers
-- show: study, model, input, condition, target, layer, layer_name, accuracy, ci_low, ci_high, p, is_best, chance
-- show: ceiling_lower, ceiling_upper, reason
-- report: 22 Every layer on triplets
-- score: accuracy
-- measure: triplets
SELECT
    study, source, model, input, condition, target, layer, layer_name, score AS accuracy, ci_low, ci_high, p,
    is_best, gap, p_gap, differs_from_best, triplet_ceilings.chance, ceiling_lower, ceiling_upper, task, n_items, n_judgements,
    n_distinct, n_repeated, reason, family, position, run_id, measure_scores.job_key, depth, tags
FROM measure_scores
JOIN triplet_ceilings USING (run_id, condition, target)
WHERE measure = 'triplets'
ORDER BY study, condition, target, position, input, layer
