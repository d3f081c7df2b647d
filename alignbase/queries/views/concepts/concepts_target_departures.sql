-- How each target of a study departs from its namesake in the concept paper.
-- Every key that is set counts, but for those that are listed here as told otherwise or as changing no score.
-- internal
-- column departure: The differences, in words
WITH tables AS (
    SELECT run_id, settings::JSON AS study, unnest(json_extract(settings, '$.targets[*]')) AS own
    FROM (SELECT run_id FROM current_runs WHERE source = 'computed')
    JOIN studies USING (run_id)
),

ours AS (
    SELECT targets.*, study, own
    FROM targets
    JOIN tables
        ON tables.run_id = targets.run_id AND (own ->> 'condition') = condition
        AND (own ->> 'name') = coalesce(atlas, target)
),

other_keys AS (
    SELECT run_id, condition, target, string_agg('the target''s own ' || key, '; ' ORDER BY key) AS other_keys
    FROM ours, unnest(json_keys(own)) AS _(key)
    WHERE (own ->> key) NOT IN ('[]', '{}', 'false', 'raw') AND key NOT IN (
        'name', 'condition', 'responses', 'rdms', 'items', 'key', 'axes', 'values', 'order', 'columns', 'inputs',
        'made_with', 'distance', 'standardize', 'noise_runs', 'serial', 'atlas', 'atlas_labels', 'exclude_participants',
        'allow_identical', 'controls', 'partition', 'trained_on', 'searchlight_mm', 'mesh', 'time_unit'
    )
    GROUP BY ALL
),

sizes AS (
    SELECT run_id, condition, target, min(n_items) AS n_items FROM best_layer GROUP BY ALL
)

SELECT
    ours.run_id, condition, target,
    nullif(concat_ws(
        '; ',
        CASE
            WHEN ours.kind = 'rdms' AND ours.detail IS NOT NULL
                THEN 'ready-made brain RDMs, made with ' || ours.detail || ' (paper: cosine distance)'
            WHEN ours.distance IS NULL THEN 'ready-made brain RDMs, whose distance may not be cosine'
            WHEN ours.distance <> theirs.distance THEN 'brain RDMs by ' || ours.distance || ' distance'
        END,
        if(
            ours.kind = 'responses' AND ours.distance NOT IN ('crossnobis', 'mahalanobis')
            AND coalesce(own ->> 'standardize', ours.study ->> 'standardize') = 'true', 'z-scored voxels', NULL
        ),
        if(ours.kind = 'responses' AND ours.detail <> target, 'voxels of the atlas ' || ours.detail, NULL),
        if(ours.n_participants <> theirs.n_participants, ours.n_participants || ' RDMs, not 16', NULL),
        if(sizes.n_items <> 180, sizes.n_items || ' items, not 180', NULL),
        if(designs.unit = 'group', 'without the pairs within a group', NULL),
        designs.held_constant || ' held constant',
        other_keys
    ), '') AS departure
FROM ours
JOIN sizes USING (run_id, condition, target)
LEFT JOIN other_keys USING (run_id, condition, target)
LEFT JOIN designs USING (run_id, condition, target)
JOIN (FROM study_targets WHERE source = 'published') AS theirs USING (condition, target)
