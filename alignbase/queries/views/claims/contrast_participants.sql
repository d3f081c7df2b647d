-- Each person's own value in the contrasts between different people.
-- empty: No study has a contrast between different people.
-- column description: The side's models, layers, targets and participants
-- column side_value: The side's statistic, from the mean of its people's own scores
-- show: study, name, measure, side, participant, value
SELECT
    study, source, name, statistic, measure, side, if(side = 'a', a, b) AS description, participant, value,
    if(side = 'a', value_a, value_b) AS side_value, position, run_id, contrast_values.job_key
FROM current_runs
JOIN contrast_values USING (run_id)
JOIN planned_contrasts USING (run_id, name, variant)
WHERE variant = ''
ORDER BY study, position, side, participant
