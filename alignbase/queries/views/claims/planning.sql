-- The difference that each comparison or contrast can resolve, and the errors behind `alignbase plan`.
-- column comparison: Two models, or a contrast's name
-- column n_items: The number of items
-- column n_units: The independent items, groups or stretches that those make up
-- column n_participants: The number of participants
-- note: `alignbase plan --difference D` gives the items and participants that would resolve D.
-- show: study, condition, target, measure, comparison, n_items, n_participants, difference, resolvable
-- report: 85 What the study can resolve
SELECT
    study, source, condition, target, measure,
    CASE
        WHEN input_a <> input_b THEN model_a || ' (' || input_a || ') against ' || model_b || ' (' || input_b || ')'
        WHEN count(DISTINCT input_a) OVER (PARTITION BY run_id) > 1 AND input_a <> 'precomputed'
            THEN model_a || ' against ' || model_b || ' (both ' || input_a || ')'
        ELSE model_a || ' against ' || model_b
    END AS comparison,
    model_a, input_a, model_b, input_b, n_items, n_participants, difference, resolvable,
    se, se_items, se_participants, pair_share, run_id, job_key, n_units
FROM current_runs
JOIN comparisons USING (run_id)
JOIN (
    SELECT run_id, condition, target, n_items, n_units, n_participants FROM study_designs
) USING (run_id, condition, target)
-- More items improve a fit as well, which the plan cannot foresee.
WHERE analysis = 'models' AND se IS NOT NULL AND measure NOT IN (SELECT measure FROM held_out_measures)
UNION ALL BY NAME
SELECT
    study, source, measure, name AS comparison, n_items, n_participants, difference, resolvable,
    se, se_items, se_participants, pair_share, run_id, job_key,
    -- A contrast does not name its targets, so it takes the largest units of its run.
    (SELECT round(contrasts.n_items * min(n_units / n_items))::BIGINT FROM study_designs
        WHERE run_id = contrasts.run_id) AS n_units
FROM contrasts
WHERE se IS NOT NULL AND measure NOT IN (SELECT measure FROM held_out_measures)
ORDER BY study, target NULLS FIRST, condition, measure, comparison
