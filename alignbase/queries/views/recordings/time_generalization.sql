-- Each layer's held-out score for every training time and testing time.
-- empty: No target with a time axis has `trained_on`. It may name the target itself.
-- column is_best: Whether this layer has the model's highest cell
-- note: p is about new items with these participants, and is corrected over all cells and layers.
-- show: study, model, input, target, trained_on, measure, layer, training_time, testing_time, score, chance, p
SELECT
    study, source, model, input, condition, target, trained_on, measure, layer, training_time, testing_time, score, chance,
    p, layer = first(layer ORDER BY score DESC, layer) OVER pairing AS is_best, family, position, run_id, job_key
FROM current_runs
JOIN generalization_cells USING (run_id)
JOIN models USING (run_id, model)
LEFT JOIN trained_targets USING (run_id, condition, target)
WINDOW pairing AS (PARTITION BY run_id, model, input, condition, target, measure)
ORDER BY study, measure DESC, condition, target, position, input, layer, training_time, testing_time
