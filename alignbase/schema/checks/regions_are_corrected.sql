-- Where several regions of an atlas were scored, each test against chance has a corrected p, and no lower one.
SELECT
    run_id, model, input, condition, target, measure, layer,
    'true' AS expected,
    coalesce(region_tests.p >= scores.p, false)::VARCHAR AS found
FROM scores
JOIN (FROM targets WHERE atlas IS NOT NULL) AS regions USING (run_id, condition, target)
LEFT JOIN region_tests USING (run_id, model, input, condition, target, measure, layer)
WHERE scores.p IS NOT NULL
QUALIFY count(*) OVER (PARTITION BY run_id, model, input, condition, regions.atlas, measure, layer) > 1
