-- Each pair of model families, by the mean of their members' best-layer scores. It speaks for these members only.
-- query: families
-- column family_a: The first family
-- column family_b: The second family
-- note: p is about all that was resampled: by default, new items and new participants.
-- note: p_items is about new items, with these participants. p_participants is about new participants, with these items.
-- note: p and its interval are of the adjusted difference, which is corrected for the selection of layers.
-- note: p has Holm's correction, and the interval has none.
-- show: study, condition, target, measure, family_a, input_a, family_b, input_b
-- show: difference, adjusted_difference, ci_low, ci_high, p, p_items, p_participants
-- report: 50 Family against family
SELECT
    study, source, condition, target, measure, model_a AS family_a, input_a, model_b AS family_b, input_b,
    difference, ci_low, ci_high, p, p_uncorrected, p_bonferroni, p_fdr, significant, n_tests, run_id, job_key,
    COLUMNS('^(adjusted_|se$|se_|resolvable|p_items|p_participants)')
FROM corrected_tests
WHERE analysis = 'families'
ORDER BY study, source, measure, condition, target, family_a, input_a, family_b, input_b
