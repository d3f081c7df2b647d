-- The objects of each audit: those that it could not use, those that it used, then those that it did not sample.
-- show: study, category, object, status, reason
SELECT study, source, category, object, status, reason, views, run_id
FROM audit_objects
JOIN current_runs USING (run_id)
ORDER BY study, status = 'not sampled', status = 'used', category, object
