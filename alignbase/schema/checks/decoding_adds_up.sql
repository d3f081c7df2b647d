-- A layer's decoding score is the mean of an accuracy for each of the target's participants.
WITH fits AS (
    SELECT
        run_id, model, input, condition, target, measure, layer, count(*) AS n_fits,
        if(count(accuracy) = count(*), avg(accuracy), NULL) AS accuracy
    FROM decoding_fits
    GROUP BY ALL
)

SELECT
    run_id, model, input, condition, target, measure, layer,
    [n_participants, 1]::VARCHAR AS expected,
    [n_fits, (abs(coalesce(score, 2) - coalesce(accuracy, 2)) < 1e-9)::INT]::VARCHAR AS found
FROM scores
JOIN targets USING (run_id, condition, target)
LEFT JOIN fits USING (run_id, model, input, condition, target, measure, layer)
WHERE measure IN ('decoding', 'classification')
