-- A score on a time series is of all of its samples, and each layer has a fit for every delay.
WITH fits AS (
    SELECT run_id, model, input, condition, target, layer, count(*) AS n_delays
    FROM delay_fits
    GROUP BY ALL
)

SELECT
    run_id, model, input, condition, target, layer,
    [n_samples, len(string_split(delays, ','))]::VARCHAR AS expected,
    [n_items, n_delays]::VARCHAR AS found
FROM scores
JOIN series_targets USING (run_id, condition, target)
LEFT JOIN fits USING (run_id, model, input, condition, target, layer)
