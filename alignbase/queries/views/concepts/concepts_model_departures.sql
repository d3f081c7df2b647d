-- How each model of a study, on each input, departs from its namesake in the concept paper.
-- Every setting in force is compared, but for those that are listed here as changing no vector.
-- internal
-- column departure: The differences, in words
WITH shown AS (
    SELECT DISTINCT run_id, model, input, weights, details::JSON AS details, settings::JSON AS study,
        settings::JSON -> 'models' -> model AS own
    FROM (SELECT run_id FROM current_runs WHERE source = 'computed')
    JOIN studies USING (run_id)
    JOIN models USING (run_id)
    JOIN pairings USING (run_id, model)
    SEMI JOIN concepts_paper_settings USING (model)
),

in_force AS (
    SELECT
        run_id, model, input, details IS NULL AS is_precomputed,
        json_merge_patch(coalesce(details, json_object('weights', weights)), json_object(
            'distance', if((own -> 'rdms' ->> 0) IS NULL, coalesce(own ->> 'distance', study ->> 'distance'), 'ready-made'),
            'standardize', if((own -> 'rdms' ->> 0) IS NULL, nullif(coalesce(own ->> 'standardize', study ->> 'standardize'), 'false'), NULL)
        )) AS settings
    FROM shown
),

sides AS (
    SELECT run_id, model, input, is_precomputed, 'ours' AS side, setting, settings ->> setting AS value
    FROM in_force, unnest(json_keys(settings)) AS _(setting)
    UNION ALL
    SELECT run_id, model, input, is_precomputed, 'paper', setting, value
    FROM in_force JOIN concepts_paper_settings USING (model)
),

-- Outside a sentence the word stands alone, and `lone_word_pooling` takes the place of `pooling`.
compared AS (
    SELECT
        run_id, model, input, if(setting = 'lone_word_pooling', 'pooling', setting) AS name,
        first(value ORDER BY setting) FILTER (side = 'ours') AS ours,
        first(value ORDER BY setting) FILTER (side = 'paper') AS paper
    FROM sides
    WHERE setting NOT IN (
            'registry', 'architecture', 'joins_spaces', 'method_version', 'opened_branches', 'recipe', 'regions_sha256',
            'seed', 'sentence', 'source_sha256', 'detector_revision', 'tokenizer_revision'
        )
        AND (NOT is_precomputed OR setting IN ('weights', 'distance', 'standardize'))
        AND (setting <> 'lone_word_pooling' OR input <> 'sentence')
        AND (setting NOT IN ('image_prompt', 'image_splitting') OR input = 'picture')
        AND (setting <> 'detector' OR input = 'picture' OR model = 'LXMERT')
        AND (setting, value) <> ('untrained', 'false')
    GROUP BY ALL
)

SELECT
    run_id, model, input,
    string_agg(
        model || ' with ' || name || ' = ' || coalesce(ours, 'none') || ' (paper: ' || coalesce(paper, 'none') || ')',
        '; ' ORDER BY name
    ) AS departure
FROM compared
WHERE ours IS DISTINCT FROM paper
GROUP BY ALL
