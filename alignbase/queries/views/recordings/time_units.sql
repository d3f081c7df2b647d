-- The unit of each target's times: its `time_unit`, or seconds where they have fractions and span under 20.
-- internal
-- column time_unit: The unit, or empty if it is not known
WITH named AS (
    SELECT
        run_id, own ->> 'name' AS name, coalesce(own ->> 'condition', 'default') AS condition,
        own ->> 'time_unit' AS time_unit
    FROM (SELECT run_id, unnest(json_extract(settings, '$.targets[*]')) AS own FROM studies)
),

spans AS (
    SELECT run_id, condition, target, max(time) - min(time) < 20 AND bool_or(time <> round(time)) AS looks_like_seconds
    FROM time_scores
    GROUP BY ALL
)

SELECT study, source, spans.condition, target, coalesce(time_unit, if(looks_like_seconds, 's', NULL)) AS time_unit, spans.run_id
FROM current_runs
JOIN spans USING (run_id)
JOIN targets USING (run_id, condition, target)
LEFT JOIN named ON (named.run_id, named.condition, named.name) = (spans.run_id, spans.condition, coalesce(atlas, target))
