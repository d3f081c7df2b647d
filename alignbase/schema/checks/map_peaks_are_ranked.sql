-- A layer's peaks are numbered from the highest, and each has a score or the reason why not.
SELECT
    run_id, model, input, condition, target, measure, participant, controls, layer,
    range(1, count(*) + 1)::VARCHAR AS expected,
    list(rank ORDER BY rho DESC, rank) FILTER ((rho IS NULL) <> (reason IS NULL))::VARCHAR AS found
FROM map_peaks
GROUP BY ALL
