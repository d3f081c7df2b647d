-- How well each layer predicts a target's channels, on held-out items.
-- empty: No study has encoding models. Add [encoding] to one whose targets have `responses`.
-- column r: Pearson's r within each fold, averaged over folds, channels and participants
-- column p: One-sided bootstrap p-value for new items, with these participants; corrected over an atlas's regions, but not over layers
-- column detrended_r: For a time series, r without each fold's linear trend. `p` is the larger of the two's
-- column r2: The same mean of R²; it can be far below 0
-- column ceiling: The r that the true responses would reach, from repeats; for a time series, else the inter-subject correlation
-- column normalized_r: r over the ceiling
-- column ceiling_reason: Why there is no ceiling or no normalized_r
-- column predicted_rho: Spearman's correlation between the RDMs of the predicted and the measured responses
-- column identification: How often a held-out pattern correlates more with its own prediction than with another of the fold; chance is 0.5
-- column n_participants: The participants whose channels were predicted
-- column n_channels: The channels of all participants
-- column n_scored: Those that have a score. A constant channel has none
-- column n_significant: Those with r above 0, at a false discovery rate of 0.05 in each participant
-- show: study, model, input, condition, target, trained_on, layer, layer_name, r, ci_low, ci_high, p, r2, normalized_r
-- show: predicted_rho, identification, is_best
-- score: r
-- measure: encoding
-- report: 23 Other layers that predict some channels
-- report-where: n_significant > 0 AND NOT is_best
WITH fits AS (
    SELECT
        run_id, model, input, condition, target, layer, n_folds, n_held_out, n_groups,
        -- An ordered sum has the same last digits on any number of threads.
        if(count(r2) = count(*), avg(r2 ORDER BY position), NULL) AS r2,
        avg(detrended_r ORDER BY position) AS detrended_r,
        if(count(ceiling) = count(*), avg(ceiling ORDER BY position), NULL) AS ceiling,
        count(ceiling) AS n_ceilings, count(*) AS n_participants, sum(n_channels)::BIGINT AS n_channels,
        sum(n_scored)::BIGINT AS n_scored, sum(n_significant)::BIGINT AS n_significant
    FROM encoding_fits
    GROUP BY ALL
),

predicted AS (
    SELECT
        run_id, model, input, condition, target, layer,
        any_value(score) FILTER (measure = 'encoding-rsa') AS predicted_rho,
        any_value(score) FILTER (measure = 'identification') AS identification
    FROM scores
    GROUP BY ALL
)

SELECT
    study, source, model, input, condition, target, layer, layer_name, score AS r, ci_low, ci_high, p, r2,
    ceiling, score / nullif(ceiling, 0) AS normalized_r,
    CASE
        WHEN n_ceilings < n_participants AND n_samples IS NOT NULL THEN 'no run is repeated, and no other participant has these channels'
        WHEN ceiling = 0 AND n_samples IS NOT NULL THEN 'the recordings do not agree'
        WHEN n_ceilings = 0 THEN 'no item has repeated trials'
        WHEN n_ceilings < n_participants THEN 'some participants have no repeated trials'
        WHEN ceiling = 0 THEN 'the trials do not agree'
    END AS ceiling_reason,
    predicted_rho, is_best, gap, p_gap, differs_from_best, n_items, n_held_out, n_groups, n_folds, n_participants,
    n_channels, n_scored, n_significant, reason, family, position, run_id, job_key, depth, tags, detrended_r,
    p_uncorrected, identification, trained_on
FROM measure_scores
JOIN fits USING (run_id, model, input, condition, target, layer)
LEFT JOIN predicted USING (run_id, model, input, condition, target, layer)
LEFT JOIN (SELECT run_id, condition, target, n_samples FROM series_targets) USING (run_id, condition, target)
LEFT JOIN trained_targets USING (run_id, condition, target)
WHERE measure = 'encoding'
ORDER BY study, condition, target, position, input, layer
