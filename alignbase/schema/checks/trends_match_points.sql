-- A trend is the rank correlation of its points, and its interval misses 0 just when its p is under 0.05.
WITH ranked AS (
    SELECT
        run_id, name,
        rank() OVER (own ORDER BY amount) + count(*) OVER (PARTITION BY run_id, name, amount) / 2 AS amount_rank,
        rank() OVER (own ORDER BY score) + count(*) OVER (PARTITION BY run_id, name, score) / 2 AS score_rank
    FROM trend_values
    WINDOW own AS (PARTITION BY run_id, name)
),

points AS (
    SELECT run_id, name, count(*) AS n_points, corr(amount_rank, score_rank) AS of_points
    FROM ranked
    GROUP BY ALL
)

SELECT
    run_id, job_key,
    [true, true, true, p < 0.05]::VARCHAR AS expected,
    [
        n = n_points, abs(rho - of_points) < 1e-9, coalesce(rho BETWEEN ci_low AND ci_high, true),
        if(abs(p - 0.05) < 1e-6, p < 0.05, ci_low > 0 OR ci_high < 0)
    ]::VARCHAR AS found
FROM planned_trends
LEFT JOIN points USING (run_id, name)
WHERE rho IS NOT NULL
