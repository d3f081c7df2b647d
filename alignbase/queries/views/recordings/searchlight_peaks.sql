-- Each layer's highest sphere by Spearman's correlation, and the other significant local maxima, in millimetres.
-- empty: No target has a searchlight. Give one `searchlight_mm`.
-- column rho: The mean of the participants' Spearman correlations in this sphere
-- note: p is about new items with these participants, and p_participants about new participants with these items.
-- show: study, model, input, target, participant, controls, layer, rank, hemisphere, vertex, region, x, y, z, space
-- show: rho, p, p_participants, n_significant
-- score: rho
SELECT * EXCLUDE (measure) RENAME (score AS rho)
FROM measure_searchlight_peaks
WHERE measure = 'spearman'
