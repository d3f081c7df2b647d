-- Each span of successive times at which model_a is significantly ahead of model_b.
-- empty: No model is significantly ahead of another at any time.
-- column model_a: The model that is ahead
-- column model_b: The model that is behind
-- column input_a: What the first saw
-- column input_b: What the second saw
-- column test: Which p-value of time_comparisons is under 0.05: p, p_items or p_participants
-- column first_time: The span's first time
-- column last_time: Its last time
-- column n_times: Its number of time points
-- column difference: The largest adjusted lead in the span
-- column p: The least p-value of this test in the span, corrected over time and the pairs of models
-- show: study, condition, target, measure, model_a, input_a, model_b, input_b, test, first_time, last_time, time_unit, difference, p
-- report: 34 Model against model, over time
WITH both_ways AS (
    FROM time_comparisons
    UNION ALL
    SELECT * REPLACE (
        model_b AS model_a, input_b AS input_a, model_a AS model_b, input_a AS input_b, -adjusted_difference AS adjusted_difference
    )
    FROM time_comparisons
),

tests AS (
    SELECT
        * EXCLUDE (p), unnest(['p', 'p_items', 'p_participants']) AS test,
        unnest([p, p_items, p_participants]) AS tested_p
    FROM both_ways
),

-- The times of one span have the same number of others before them without such a lead.
spans AS (
    SELECT
        *, coalesce(tested_p < 0.05 AND adjusted_difference > 0, false) AS is_ahead,
        count(*) FILTER (NOT coalesce(tested_p < 0.05 AND adjusted_difference > 0, false)) OVER course AS span
    FROM tests
    WINDOW course AS (PARTITION BY run_id, condition, target, measure, model_a, input_a, model_b, input_b, test ORDER BY time)
)

SELECT
    spans.study, spans.source, condition, target, measure, model_a, input_a, model_b, input_b, test, min(time) AS first_time,
    max(time) AS last_time, time_unit, count(*) AS n_times, max(adjusted_difference) AS difference, min(tested_p) AS p, run_id,
    job_key
FROM spans
JOIN time_units USING (run_id, condition, target)
WHERE is_ahead
GROUP BY spans.study, spans.source, condition, target, measure, model_a, input_a, model_b, input_b, test, time_unit, run_id, job_key, span
ORDER BY spans.study, measure DESC, condition, target, test, first_time, model_a, input_a, model_b, input_b
