-- Each participant's or model's amount and score in the study's trends.
-- empty: No study has trends. Add [[trends]] to its file.
-- show: study, name, point, variable, amount, measure, score
SELECT study, source, name, across, point, variable, amount, measure, score, position, run_id, trend_values.job_key
FROM current_runs
JOIN trend_values USING (run_id)
JOIN planned_trends USING (run_id, name)
ORDER BY study, position, amount, point
