-- Each layer's highest sphere, and the other significant local maxima, in millimetres.
-- empty: No target has a searchlight. Give one `searchlight_mm`.
-- column is_best: Whether this is the model's highest sphere over all layers
-- note: p is about new items with these participants, and p_participants about new participants with these items.
-- show: study, model, input, target, participant, controls, layer, rank, hemisphere, vertex, region, x, y, z, space
-- show: rho, p, p_participants, n_significant
SELECT
    study, source, model, input, condition, target, nullif(participant, '') AS participant,
    nullif(controls, '') AS controls, layer, rank, x, y, z, rho, p, p_participants,
    rho IS NOT NULL AND row_number() OVER (
        PARTITION BY run_id, model, input, condition, target, participant, controls ORDER BY rho DESC NULLS LAST, layer, rank
    ) = 1 AS is_best,
    n_spheres, n_significant, n_items, reason, family, position, run_id, job_key,
    space, hemisphere, vertex, structure, region
FROM current_runs
JOIN map_peaks USING (run_id)
JOIN models USING (run_id, model)
ORDER BY study, condition, target, position, input, map_peaks.participant, map_peaks.controls, layer, rank
