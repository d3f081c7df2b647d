-- Which models could be the best on each target, under every measure.
-- column n_rivals: The other models on the target
-- column could_be_best: False if a rival is ahead at a one-sided 0.05 / n_rivals; a truly best model stays 95% of the time
-- column could_be_best_items: The same for new items, with these participants
-- column could_be_best_participants: The same for new participants, with these items
-- column p_best: The smallest one-sided p-value of a rival's lead, times n_rivals and the number of an atlas's regions
-- column beaten_by: The rivals that rule it out
-- show: study, condition, target, measure, model, input, layer, score, could_be_best, could_be_best_items
-- show: could_be_best_participants, beaten_by
-- report: 25 Which models could be the best, by other measures
-- report-where: p_best IS NOT NULL AND measure <> 'spearman'
WITH behind AS (
    SELECT
        run_id, condition, target, measure, model_a AS model, input_a AS input, model_b, input_b,
        count(*) OVER (PARTITION BY run_id, condition, target, measure, model_a, input_a) AS n_rivals,
        -- Runs of version 0.1.0 have no adjusted difference.
        n_regions * n_rivals * abs((coalesce(adjusted_difference, difference) >= 0)::INT - p_uncorrected / 2) AS both_units,
        n_regions * n_rivals * abs((adjusted_difference_items >= 0)::INT - p_items_uncorrected / 2) AS items,
        n_regions * n_rivals * abs((adjusted_difference_participants >= 0)::INT - p_participants_uncorrected / 2) AS people
    FROM comparisons_both_ways
    JOIN target_families USING (run_id, condition, target)
    WHERE difference IS NOT NULL
),

verdicts AS (
    SELECT
        run_id, condition, target, measure, model, input, n_rivals,
        min(if(both_units > 1, 1, both_units)) AS p_best,
        min(items) >= 0.05 AS could_be_best_items,
        min(people) >= 0.05 AS could_be_best_participants,
        string_agg(model_b || if(input_b = input, '', ' (' || input_b || ')'), ', ' ORDER BY both_units, model_b)
            FILTER (both_units < 0.05) AS beaten_by
    FROM behind
    GROUP BY ALL
)

SELECT
    study, source, condition, target, measure, model, input, layer, score, ci_low, ci_high,
    if(count(*) OVER (PARTITION BY run_id, condition, target, measure) = 1, true, p_best >= 0.05) AS could_be_best,
    could_be_best_items, could_be_best_participants, p_best, beaten_by, coalesce(n_rivals, 0) AS n_rivals,
    family, position, run_id, job_key
FROM measure_best_layer
LEFT JOIN verdicts USING (run_id, condition, target, measure, model, input)
WHERE source = 'computed'
ORDER BY study, measure, condition, target, score DESC, position, input
