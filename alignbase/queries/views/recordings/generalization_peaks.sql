-- The highest cell in each layer's matrix of training and testing times, and how far its significant cells reach.
-- empty: No target with a time axis has `trained_on`. It may name the target itself.
-- column n_cells: The cells that have a score
-- column n_significant: Those with p under 0.05
-- column n_across_time: The significant ones whose two times differ
-- column longest_lag: The greatest difference between the two times of a significant cell
-- show: study, model, input, target, trained_on, measure, layer, training_time, testing_time, score, chance, p, n_significant
-- show: n_cells, longest_lag, is_best
-- report: 18 Generalisation across time
-- report-where: (is_best OR n_significant > 0)
SELECT
    study, source, model, input, condition, target, trained_on, measure, layer,
    first(training_time ORDER BY score DESC, training_time, testing_time) AS training_time,
    first(testing_time ORDER BY score DESC, training_time, testing_time) AS testing_time,
    first(p ORDER BY score DESC, training_time, testing_time) AS p,
    max(score) AS score, chance, count(*) AS n_cells, sum((p < 0.05)::INT)::BIGINT AS n_significant,
    sum((p < 0.05 AND training_time <> testing_time)::INT)::BIGINT AS n_across_time,
    max(abs(training_time - testing_time)) FILTER (p < 0.05) AS longest_lag, is_best, position, run_id, job_key
FROM time_generalization AS cells
GROUP BY study, source, model, input, condition, target, trained_on, measure, layer, chance, is_best, position, run_id, job_key
ORDER BY study, measure DESC, condition, target, position, input, layer
