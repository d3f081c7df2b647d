-- Each pair of models at their best layers, under every measure.
-- note: p is about all that was resampled: by default, new items and new participants.
-- note: p_items is about new items, with these participants. p_participants is about new participants, with these items.
-- note: p and its interval are of the adjusted difference, which is corrected for the selection of layers.
-- note: p has Holm's correction, and the interval has none.
-- show: study, source, condition, target, measure, model_a, input_a, model_b, input_b
-- show: difference, adjusted_difference, ci_low, ci_high, p, p_items, p_participants
-- report: 31 Model against model, by other measures
-- report-where: measure <> 'spearman'
SELECT
    study, source, condition, target, measure, model_a, input_a, model_b, input_b,
    difference, ci_low, ci_high, p, p_uncorrected, p_bonferroni, p_fdr, p_paper,
    significant, significant_paper, paper_disagrees, n_tests, run_id, job_key,
    COLUMNS('^(adjusted_|se$|se_|resolvable|p_items|p_participants)')
FROM corrected_tests
WHERE analysis = 'models'
ORDER BY study, source, measure, condition, target, model_a, input_a, model_b, input_b
