-- How well each layer predicts each participant's channels.
-- empty: No study has encoding models. Add [encoding] to one whose targets have `responses`.
-- column normalized_r: r over the ceiling
-- column is_best: Whether this is the model's best layer for the group
-- show: study, model, input, condition, target, layer, participant, r, r2, ceiling, normalized_r, n_significant, n_scored, is_best
SELECT
    study, source, model, input, condition, target, fits.layer, participant, r, r2, ceiling,
    r / nullif(ceiling, 0) AS normalized_r, n_channels, n_scored, n_significant,
    coalesce(fits.layer = best.layer, false) AS is_best, run_id, fits.job_key, detrended_r
FROM current_runs
JOIN encoding_fits AS fits USING (run_id)
LEFT JOIN (FROM best_layers WHERE measure = 'encoding') AS best USING (run_id, model, input, condition, target)
ORDER BY study, condition, target, model, input, fits.layer, fits.position
