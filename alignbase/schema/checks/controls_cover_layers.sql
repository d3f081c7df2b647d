-- Under each set of controls, each of a model's layers has either a score or the reason why not.
SELECT
    run_id, model, input, condition, target, controls,
    max(n_layers) AS expected,
    count(*) FILTER ((score IS NULL) <> (reason IS NULL)) AS found
FROM controlled_layers
LEFT JOIN (
    SELECT run_id, model, input, condition, target, max(n_layers) AS n_layers FROM pairings GROUP BY ALL
) USING (run_id, model, input, condition, target)
GROUP BY ALL
