-- Each layer's share in the mixture of a model's RDMs that fits a target best.
-- empty: No study lists "layer-mixture" among its `measures`.
-- note: Layers that are alike can stand in for each other, so a weight of 0 does not show that a layer is unrelated.
-- column depth: Its place among the layers, from 0 to 1
-- show: study, model, input, condition, target, layer, layer_name, weight, lowest, highest
-- report: 25 The weights of the layer mixtures
-- report-where: highest > 0
-- measure: layer-mixture
SELECT
    study, source, model, input, condition, target, layer, layer_name, weight, lowest, highest,
    (layer - 1) / nullif(max(layer) OVER (PARTITION BY run_id, model, input, condition, target) - 1, 0) AS depth,
    family, position, run_id, job_key, tags
FROM current_runs
JOIN mixture_weights USING (run_id)
JOIN tagged_models USING (run_id, model)
ORDER BY study, condition, target, position, input, layer
