-- The best layers of encoding models whose participants' channels share a grid or a mesh, without an atlas's regions.
-- internal
-- measure: encoding
SELECT *
FROM encoding_best_layer
SEMI JOIN (
    SELECT run_id, condition, target
    FROM recordings
    GROUP BY ALL
    HAVING count(DISTINCT coalesce(grid ->> 'topology', grid)) = 1
) USING (run_id, condition, target)
ANTI JOIN (FROM targets WHERE detail LIKE 'a region of %') USING (run_id, condition, target)
