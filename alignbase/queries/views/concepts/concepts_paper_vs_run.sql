-- Each number of the concept paper beside its computed twin, with how the two set-ups differ.
-- internal
-- column study: The computed study; empty where no study has computed this number
-- column analysis: The kind of number
-- column subject: What the number is about: what the participants saw, the network, and the model or models
-- column input: What the model saw, in the study if it has this number, and else in the paper
-- show: study, analysis, subject, input, statistic, published, computed, difference, setup_differences
-- column statistic: What was measured
-- column published: The paper's number, at its printed precision
-- column computed: The study's number
-- column difference: computed minus published
-- column setup_differences: Every setting in which the study departs from the paper
WITH numbers AS (
    SELECT run_id, 'layers' AS analysis, condition, target, model, input, NULL AS other, NULL AS other_input,
        ', layer ' || layer AS place, unnest(['rho', 'p_paper']) AS statistic, unnest([rho, p_paper]) AS value
    FROM concepts_layer_cells
    UNION ALL
    SELECT run_id, 'best layers', condition, target, model, input, NULL, NULL,
        '', unnest(['layer', 'rho']), unnest([layer, rho])
    FROM concepts_best
    UNION ALL
    SELECT run_id, 'model pairs', condition, target, least(model_a, model_b), if(model_a < model_b, input_a, input_b),
        greatest(model_a, model_b), if(model_a < model_b, input_b, input_a), '', 'p_paper', p_paper
    FROM concepts_pair_cells
    UNION ALL
    SELECT run_id, 'partial', condition, target, model, input, counterpart, input,
        '', unnest(['rho', 'partial_rho_paper', 'partial_p_paper']), unnest([rho, partial_rho_paper, partial_p_paper])
    FROM partial_correlations
    WHERE input = 'sentence'
),

paper AS (
    SELECT * FROM numbers JOIN current_runs USING (run_id) WHERE source = 'published'
),

run AS (
    SELECT * FROM numbers JOIN current_runs USING (run_id) WHERE source = 'computed'
)

SELECT
    run.study, paper.analysis,
    paper.condition || ', ' || paper.target || ', ' || paper.model || coalesce(' vs ' || paper.other, '') || paper.place
        AS subject,
    paper.statistic, paper.value AS published, run.value AS computed, run.value - paper.value AS difference,
    CASE WHEN run.study IS NOT NULL THEN concat_ws(
        '; ',
        of_target.departure, first_input.departure, nullif(second_input.departure, first_input.departure),
        first.departure, second.departure,
        if(run.input <> paper.input, run.model || ' saw the ' || run.input, NULL),
        if(run.other_input <> paper.other_input, run.other || ' saw the ' || run.other_input, NULL)
    ) END AS setup_differences,
    coalesce(run.input, paper.input) || coalesce(' vs ' || coalesce(run.other_input, paper.other_input), '') AS input
FROM paper
LEFT JOIN run
    ON (run.analysis, run.condition, run.target, run.model, run.place, run.statistic)
        = (paper.analysis, paper.condition, paper.target, paper.model, paper.place, paper.statistic)
    AND run.other IS NOT DISTINCT FROM paper.other
LEFT JOIN concepts_target_departures AS of_target
    ON (of_target.run_id, of_target.condition, of_target.target) = (run.run_id, run.condition, run.target)
LEFT JOIN concepts_input_departures AS first_input ON (first_input.run_id, first_input.input) = (run.run_id, run.input)
LEFT JOIN concepts_input_departures AS second_input
    ON (second_input.run_id, second_input.input) = (run.run_id, run.other_input)
LEFT JOIN concepts_model_departures AS first ON (first.run_id, first.model, first.input) = (run.run_id, run.model, run.input)
LEFT JOIN concepts_model_departures AS second
    ON (second.run_id, second.model, second.input) = (run.run_id, run.other, run.other_input)
