-- Every layer's Spearman correlation with a target at each time.
-- empty: No target has a time axis.
-- column rho: Spearman's correlation with the mean of the participants' RDMs
-- note: p is corrected over times and layers. The first significant time is no estimate of the onset.
-- show: study, model, input, target, controls, layer, time, rho, ci_low, ci_high, p, p_participants
-- score: rho
SELECT * EXCLUDE (measure, ceiling, chance) RENAME (score AS rho)
FROM measure_time_courses
WHERE measure = 'spearman'
