-- The best layers of encoding models on time series.
-- internal
-- measure: encoding
SELECT *
FROM encoding_best_layer
SEMI JOIN series_targets USING (run_id, condition, target)
