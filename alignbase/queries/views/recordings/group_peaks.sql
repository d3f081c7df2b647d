-- The searchlight's peaks in each model's best layer, for maps of a whole target.
-- internal
-- report: 16 Searchlight peaks
-- show: model, input, condition, target, measure, controls, layer, rank, hemisphere, vertex, region, x, y, z, space
-- show: score, p, p_participants, n_significant, n_spheres
SELECT * EXCLUDE (participant)
FROM measure_searchlight_peaks
WHERE participant IS NULL
QUALIFY bool_or(is_best) OVER (PARTITION BY run_id, model, input, condition, target, measure, controls, layer)
ORDER BY study, measure, condition, target, position, input, controls NULLS FIRST, rank
