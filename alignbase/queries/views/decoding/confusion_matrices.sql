-- How often each class of held-out items is taken for each.
-- query: confusions
-- empty: No study classifies responses at one time. That takes [decoding], and a model of categorical `columns`.
-- show: study, model, input, condition, target, true_class, predicted_class, share, n
-- measure: classification
SELECT study, source, model, input, condition, target, true_class, predicted_class, share, n, position, run_id, job_key
FROM current_runs
JOIN confusions USING (run_id)
JOIN models USING (run_id, model)
ORDER BY study, condition, target, position, input, true_class, predicted_class
