-- The held-out samples of a time series: of the mean over all channels, and of the best channel in the first fold.
SELECT
    study, model, input, condition, target, layer, run, time, sample, fold, mean_measured, mean_predicted,
    participant, channel, measured, predicted
FROM stored
JOIN (FROM current_runs JOIN recordings USING (run_id)) USING (study, condition, target, position)
