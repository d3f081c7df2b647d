-- How well each layer predicts each channel of each participant, on held-out items.
SELECT
    study, model, input, condition, target, layer, participant, channel, x, y, z, time, r, r2, p, q, penalty, ceiling,
    if(ceiling > 0, r / ceiling, NULL) AS normalized_r,
    if(r IS NULL, 'the channel or the layer is the same for every item', NULL) AS reason
FROM stored
JOIN (FROM current_runs JOIN recordings USING (run_id)) USING (study, condition, target, position)
