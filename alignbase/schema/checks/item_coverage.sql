-- A computed score covers all of the target's items and all of the model's, or in a study that keeps
-- shared items or a subset all that the target uses. A time series has no items.
WITH scored AS (
    SELECT DISTINCT run_id, model, input, condition, target, n_items
    FROM scores
    ANTI JOIN series_targets USING (run_id, condition, target)
    WHERE job_key IS NOT NULL
),

model_sizes AS (
    SELECT run_id, model, input, count(*) AS model_items
    FROM items
    WHERE model IS NOT NULL
    GROUP BY ALL
),

target_sizes AS (
    SELECT run_id, condition, target, count(*) AS target_items, count(*) FILTER (used) AS used_items
    FROM items
    WHERE target IS NOT NULL
    GROUP BY ALL
),

-- A file's name, such as pictures/otter.jpg, matches the item without its folders and suffix.
bare_items AS (
    SELECT *, regexp_replace(item_key, '^.*[/\\]|(\.[a-z][a-z0-9]{2,3})+$', '', 'g') AS bare_key
    FROM items
),

model_keys AS (
    SELECT DISTINCT run_id, model, input, bare_key
    FROM bare_items
    WHERE model IS NOT NULL
),

matched AS (
    SELECT shown.run_id, shown.model, shown.input, seen.condition, seen.target, count(*) AS matched_items
    FROM model_keys AS shown
    JOIN bare_items AS seen USING (run_id, bare_key)
    WHERE seen.target IS NOT NULL AND seen.used
    GROUP BY ALL
)

SELECT
    run_id, model, input, condition, target,
    [n_items, n_items, n_items]::VARCHAR AS expected,
    CASE
        WHEN shared_items OR subset IS NOT NULL THEN [matched_items, used_items, used_items]
        ELSE [matched_items, target_items, model_items]
    END::VARCHAR AS found
FROM scored
LEFT JOIN studies USING (run_id)
LEFT JOIN targets USING (run_id, condition, target)
LEFT JOIN model_sizes USING (run_id, model, input)
LEFT JOIN target_sizes USING (run_id, condition, target)
LEFT JOIN matched USING (run_id, model, input, condition, target)
