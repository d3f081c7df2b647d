-- Each layer's highest sphere under every measure, and the other significant local maxima, in millimetres.
-- empty: No target has a searchlight. Give one `searchlight_mm`.
-- column score: The mean of the participants' scores in this sphere
-- column is_best: Whether this is the model's highest sphere over all layers
-- note: p is about new items with these participants, and p_participants about new participants with these items.
-- show: study, model, input, target, measure, participant, controls, layer, rank, hemisphere, vertex, region, x, y, z, space
-- show: score, p, p_participants, n_significant
SELECT
    study, source, model, input, condition, target, measure, nullif(participant, '') AS participant,
    nullif(controls, '') AS controls, layer, rank, x, y, z, rho AS score, p, p_participants,
    rho IS NOT NULL AND row_number() OVER (
        PARTITION BY run_id, model, input, condition, target, measure, participant, controls ORDER BY rho DESC NULLS LAST, layer, rank
    ) = 1 AS is_best,
    n_spheres, n_significant, n_items, reason, family, position, run_id, job_key,
    space, hemisphere, vertex, structure, region
FROM current_runs
JOIN map_peaks USING (run_id)
JOIN models USING (run_id, model)
ORDER BY study, measure, condition, target, position, input, map_peaks.participant, map_peaks.controls, layer, rank
