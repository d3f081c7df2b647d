-- Each model's rank by RSA, as an encoding model, and by RSA on its predictions, each at its own best layer.
-- empty: No study has encoding models. Add [encoding] to one whose targets have `responses`.
-- column rsa_layer: The best layer by RSA
-- column rho: Its Spearman correlation with the target
-- column rsa_rank: The model's rank by rho, among the target's encoding models
-- column encoding_layer: The layer that predicts best
-- column r: Its held-out correlation
-- column encoding_rank: The model's rank by r
-- column predicted_layer: The best layer by RSA on the predicted responses
-- column predicted_rho: Its Spearman correlation, within folds
-- column predicted_rank: The model's rank by predicted_rho
-- note: Ranks are not tests. `query compare --measure encoding` says which models differ.
-- show: study, condition, target, model, input, rho, rsa_rank, r, encoding_rank, predicted_rho, predicted_rank
-- report: 13 RSA beside encoding
-- measure: encoding
WITH best AS (
    SELECT
        run_id, study, source, condition, target, model, input, family, position,
        any_value(layer) FILTER (measure = 'spearman') AS rsa_layer,
        any_value(score) FILTER (measure = 'spearman') AS rho,
        any_value(layer) FILTER (measure = 'encoding') AS encoding_layer,
        any_value(score) FILTER (measure = 'encoding') AS r,
        any_value(layer) FILTER (measure = 'encoding-rsa') AS predicted_layer,
        any_value(score) FILTER (measure = 'encoding-rsa') AS predicted_rho,
        any_value(job_key) FILTER (measure = 'encoding') AS job_key
    FROM measure_best_layer
    GROUP BY ALL
)

SELECT
    study, source, condition, target, model, input,
    rsa_layer, rho, if(rho IS NULL, NULL, rank() OVER (its_target ORDER BY rho DESC NULLS LAST)) AS rsa_rank,
    encoding_layer, r, rank() OVER (its_target ORDER BY r DESC) AS encoding_rank,
    predicted_layer, predicted_rho, rank() OVER (its_target ORDER BY predicted_rho DESC) AS predicted_rank,
    family, position, run_id, job_key
FROM best
ANTI JOIN series_targets USING (run_id, condition, target)
WHERE r IS NOT NULL
WINDOW its_target AS (PARTITION BY run_id, condition, target)
ORDER BY study, condition, target, r DESC, position, input
