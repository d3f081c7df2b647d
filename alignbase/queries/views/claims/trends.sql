-- The study's planned trends, corrected only among themselves.
-- empty: No study has trends. Add [[trends]] to its file.
-- note: p is about all that was resampled: by default, new items and new participants.
-- note: p_items is about new items, with these participants. p_participants is about new participants, with these items.
-- note: Across models, all three are about new models as well. Across participants, there is no p_items.
-- note: p has Holm's correction, and the interval has none.
-- show: study, name, variable, across, measure, n, rho, ci_low, ci_high, p, p_items, p_participants, reason
-- report: 27 Planned trends
SELECT
    study, source, name, side, variable, across, measure, rho, ci_low, ci_high, p, p_items, p_participants,
    significant, n_tests, n, n_left_out, reason, COLUMNS('^p_.*(uncorrected|bonferroni|fdr)'), position, run_id, job_key
FROM corrected_trends
ORDER BY study, position
