-- The study's planned contrasts, corrected only among themselves.
-- empty: No study has contrasts. Add [[contrasts]] to its file.
-- note: p is about all that was resampled: by default, new items and new participants.
-- note: p_items is about new items, with these participants. p_participants is about new participants, with these items.
-- note: Where runs are held out, new runs take the place of new items.
-- note: p and its interval are of the adjusted difference, which is corrected for the selection of layers.
-- note: p has Holm's correction, and the interval has none.
-- note: Different people are compared by their own scores, since a larger group's mean is less noisy.
-- show: study, name, statistic, measure, compared, value_a, value_b, difference, adjusted_difference, ci_low, ci_high
-- show: p, p_items, p_participants, paired_participants, reason
-- report: 26 Planned contrasts
SELECT
    study, source, name, a, b, statistic, measure, value_a, value_b, difference, adjusted_difference, ci_low, ci_high,
    p, p_items, p_participants, significant, n_tests, n_items, n_participants, paired_participants, reason,
    compared, n_participants_a, n_participants_b,
    COLUMNS('^(adjusted_difference_|se$|se_|resolvable|pair_share|p_.*(uncorrected|bonferroni|fdr))'), position, run_id, job_key
FROM corrected_contrasts
WHERE variant = ''
ORDER BY study, position
