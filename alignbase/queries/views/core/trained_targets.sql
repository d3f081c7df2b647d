-- The targets whose encoding models and decoders are trained on another one.
-- internal
-- column trained_on: The other target that the fit was trained on
SELECT
    run_id, condition, target,
    trained_target || if(trained_condition = condition, '', ' (' || trained_condition || ')') AS trained_on, n_linked
FROM transfers
WHERE (trained_condition, trained_target) <> (condition, target)
