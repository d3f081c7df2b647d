-- The layer of each model that is decoded best from a target's channels, and each classification.
-- empty: No study has decoders. Add [decoding] to one whose targets have `responses`.
-- column p: One-sided bootstrap p-value of the maximum over layers, and over an atlas's regions, with these participants
-- column adjusted_accuracy: The accuracy without the luck of picking the layer; the interval is built around it
-- note: `--measure decoding`, or for classes `classification`, gives these models to `query compare`, `query leaders` and their figures.
-- show: study, model, input, condition, target, trained_on, measure, layer, layer_name, accuracy, ci_low, ci_high, p, chance
-- show: rank_accuracy, two_vs_two
-- report: 14 Best layers by decoding
-- score: accuracy
SELECT
    scores.* EXCLUDE (is_best, gap, p_gap, differs_from_best)
    REPLACE (best.ci_low AS ci_low, best.ci_high AS ci_high, best.p AS p, best.p_uncorrected AS p_uncorrected),
    adjusted_score AS adjusted_accuracy, resampled_over
FROM decoding_scores AS scores
JOIN measure_best_layer AS best USING (run_id, model, input, condition, target, measure, layer)
ORDER BY scores.study, measure DESC, condition, target, accuracy DESC, scores.position, input
