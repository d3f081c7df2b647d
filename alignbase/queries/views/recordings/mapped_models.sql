-- The group's maps, from searchlights and encoding models, among which $what can be picked.
-- view layer_maps: what=a layer, condition=n_layers > 1 AND has_places
-- view model_maps: what=a model, condition=n_models > 1 AND any_has_places
-- internal
-- empty: It takes a group's map that is significant somewhere, with several to pick $what from.
-- column measure: spearman for a searchlight, or encoding
-- column n_layers: The model's number of layers
-- column n_models: The models that have a map of this target
-- column has_places: Whether the map is significant somewhere, or has no tests
-- column any_has_places: Whether any model's map of this target is
WITH maps AS (
    SELECT study, source, model, input, condition, target, 'spearman' AS measure, max(layer) AS n_layers, position,
        run_id, coalesce(max(n_significant) > 0, true) AS has_places
    FROM searchlight_peaks
    WHERE participant IS NULL AND controls IS NULL
    GROUP BY ALL
    HAVING bool_or(is_best)
    UNION ALL
    SELECT study, source, model, input, condition, target, measure, n_layers, position, run_id, n_significant > 0
    FROM encoding_maps
    JOIN (FROM pairings WHERE measure = 'encoding') USING (run_id, model, input, condition, target)
),

counted AS (
    SELECT *, count(*) OVER alike AS n_models, bool_or(has_places) OVER alike AS any_has_places
    FROM maps
    WINDOW alike AS (PARTITION BY run_id, condition, target, measure)
)

SELECT * FROM counted
WHERE $condition
ORDER BY study, measure DESC, condition, target, position, input
