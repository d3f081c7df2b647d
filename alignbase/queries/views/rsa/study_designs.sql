-- What the tests on each target take as independent, its folds, and what is held constant.
-- query: designs
-- show: study, condition, target, unit, n_units, n_items, n_folds, gap, held_constant, distance, reason
-- report: 5 Designs
WITH scored AS (
    SELECT run_id, condition, target, count(*) AS n_scored FROM items WHERE used GROUP BY ALL
    UNION ALL SELECT run_id, condition, target, n_samples FROM series_targets
),

fitted AS (
    SELECT run_id, condition, target, max(n_folds) AS n_fitted, max(n_groups) AS n_tested
    FROM encoding_fits
    GROUP BY ALL
)

-- A run that recorded no design took its items as independent, except in the groups of its folds.
SELECT
    study, source, condition, target,
    coalesce(unit, 'item') AS unit,
    coalesce(n_units, n_scored) AS n_units,
    n_scored AS n_items,
    n_participants, grouped_by, n_copies,
    coalesce(compared_pairs, 'all') AS compared_pairs,
    coalesce(permuted, 'items') AS permuted,
    held_constant, distance,
    coalesce(cross_validated, distance = 'crossnobis', false) AS cross_validated,
    coalesce(n_folds, n_fitted) AS n_folds,
    coalesce(n_held_out_units, n_tested) AS n_held_out_units,
    gap, intercepts, reason,
    coalesce(summary, n_scored || ' items, taken as independent.') AS summary,
    run_id, job_key
FROM current_runs
JOIN targets USING (run_id)
JOIN scored USING (run_id, condition, target)
LEFT JOIN designs USING (run_id, condition, target)
LEFT JOIN fitted USING (run_id, condition, target)
WHERE source = 'computed'
ORDER BY study, condition, target
