-- The held-out variance that only one of several models explains, when they are fitted together.
-- empty: No study fits models together. Add `banded` to its [encoding].
-- column p_uncorrected: p without Bonferroni's correction over an atlas's regions
-- show: study, condition, target, models, band, total_r2, unique_r2, ci_low, ci_high, residual_r, p, reason
-- report: 67 Banded ridge
-- note: total_r2 and unique_r2 are gains over predicting the training mean.
SELECT
    study, source, condition, target, models, band, unique_r2, total_r2, ci_low, ci_high,
    if(n_regions * p > 1, 1, n_regions * p) AS p, reason, position,
    run_id, job_key,
    p AS p_uncorrected, residual_r
FROM current_runs
JOIN banded_fits USING (run_id)
JOIN target_families USING (run_id, condition, target)
ORDER BY study, condition, target, models, position
