-- How well each participant's channels predict each layer's vectors, or a model's classes.
-- empty: No study has decoders. Add [decoding] to one whose targets have `responses`.
-- column is_best: Whether this is the model's best layer for the group
-- show: study, model, input, condition, target, measure, layer, participant, accuracy, chance, rank_accuracy, two_vs_two, is_best
SELECT
    study, source, model, input, condition, target, measure, fits.layer, participant, accuracy, chance, rank_accuracy,
    two_vs_two, n_channels, n_held_out, n_folds, coalesce(fits.layer = best.layer, false) AS is_best, run_id, fits.job_key
FROM current_runs
JOIN decoding_fits AS fits USING (run_id)
LEFT JOIN best_layers AS best USING (run_id, model, input, condition, target, measure)
ORDER BY study, measure DESC, condition, target, model, input, fits.layer, fits.position
