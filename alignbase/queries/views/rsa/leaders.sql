-- The models that could be the best on each target, by Spearman's correlation. A rival rules out those whose could_be_best is false.
-- everyday: 25
-- column rho: Spearman's correlation at the best layer
-- note: could_be_best is about all that was resampled: by default, new items and new participants.
-- note: could_be_best_items holds the participants fixed. could_be_best_participants holds the items fixed.
-- show: study, condition, target, model, input, layer, rho, could_be_best, could_be_best_items
-- show: could_be_best_participants, beaten_by
-- report: 25 Which models could be the best
-- report-where: p_best IS NOT NULL
-- score: rho
SELECT
    study, source, condition, target, model, input, layer, score AS rho, ci_low, ci_high,
    could_be_best, could_be_best_items, could_be_best_participants, p_best, beaten_by, n_rivals,
    family, position, run_id, job_key
FROM measure_leaders
WHERE measure = 'spearman'
