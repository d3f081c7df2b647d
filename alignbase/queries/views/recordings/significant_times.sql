-- Each span of successive times at which a layer's score is significant.
-- empty: No time course is significant.
-- column test: p, which is about new items with these participants, or p_participants, about new participants with these items
-- column first_time: The span's first time, which is no estimate of an onset
-- column last_time: Its last time
-- column n_times: Its number of time points
-- column time: The time of its highest score
-- column score: That score
-- column p: The least p-value of this test in the span, corrected over times and layers
-- show: study, model, input, condition, target, measure, controls, layer, test, first_time, last_time, time_unit, time, score, p
-- report: 17 Significant times
WITH tests AS (
    SELECT * EXCLUDE (p), unnest(['p', 'p_participants']) AS test, unnest([p, p_participants]) AS tested_p
    FROM measure_time_courses
),

-- The times of one span have the same number of others before them that are not significant.
spans AS (
    SELECT *, count(*) FILTER (tested_p IS NULL OR tested_p >= 0.05) OVER course AS span
    FROM tests
    WINDOW course AS (PARTITION BY run_id, model, input, condition, target, measure, controls, layer, test ORDER BY time)
)

SELECT
    spans.study, spans.source, model, input, condition, target, measure, controls, layer, test, min(time) AS first_time,
    max(time) AS last_time, time_unit, count(*) AS n_times, first(time ORDER BY score DESC, time) AS time, max(score) AS score,
    min(tested_p) AS p, position, run_id, job_key
FROM spans
JOIN time_units USING (run_id, condition, target)
WHERE tested_p < 0.05
GROUP BY spans.study, spans.source, model, input, condition, target, measure, controls, layer, test, time_unit, position, run_id, job_key, span
ORDER BY spans.study, measure DESC, condition, target, position, input, controls NULLS FIRST, test, first_time, layer
