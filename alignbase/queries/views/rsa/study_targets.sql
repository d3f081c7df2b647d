-- What each study's models are compared with.
-- query: targets
-- column left_out: Items that were left out because some model lacks them
-- show: study, source, condition, target, kind, distance, n_participants, dropped_voxels, detail, left_out, subset, n_excluded
-- show: trained_on
WITH unused AS (
    SELECT run_id, condition, target, string_agg(item, ', ' ORDER BY item) AS left_out
    FROM items
    WHERE NOT used
    GROUP BY ALL
)

SELECT study, source, condition, target, kind, distance, n_participants, dropped_voxels, detail, left_out, run_id,
    subset, n_excluded, noise, trained_on
FROM current_runs
JOIN targets USING (run_id)
LEFT JOIN unused USING (run_id, condition, target)
LEFT JOIN trained_targets USING (run_id, condition, target)
ORDER BY study, source, condition, target
