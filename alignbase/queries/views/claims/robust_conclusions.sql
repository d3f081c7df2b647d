-- Each conclusion that holds in some variant of [robustness], and whether it holds in all.
-- query: conclusions
-- empty: No study has variants. Add [robustness] to its file.
-- column kind: A 'contrast', the 'highest' score, a model 'related' to the target, or one significantly 'better'
-- column conclusion: The conclusion in words
-- column n_holding: The variants in which it holds
-- column n_tested: The variants that could test it
-- column n_variants: The variants of the study
-- column holds_in_all: Whether it holds in every variant. One that could not test it counts against it
-- column fails_in: The variants in which it was tested and does not hold
-- column untested_in: The variants that could not test it
-- show: study, condition, target, conclusion, n_holding, n_tested, n_variants, holds_in_all, fails_in, untested_in
-- report: 65 Which conclusions hold in every variant
WITH named AS (
    SELECT
        *, model || if(count(DISTINCT input) OVER (PARTITION BY run_id, model) > 1, ' (' || input || ')', '') AS name,
        -- What holds of an encoding model or a decoder is a conclusion of its own.
        if(fitted_by IS NULL, '', ' by ' || measure) AS by_fit,
        rho IS NULL AND count(rho) OVER (PARTITION BY run_id, condition, target, model, input, by_fit) > 0 AS is_missed
    FROM robustness
),

outcomes AS (
    SELECT
        run_id, variant, NULL AS condition, NULL AS target, 1 AS step, 'contrast' AS kind,
        name || if(direction > 0, '', ' (reversed)') AS conclusion, significant AND direction * ci_low > 0 AS holds
    FROM corrected_contrasts, (VALUES (1), (-1)) AS directions(direction)
    WHERE variant <> ''
    UNION ALL
    -- A variant that cannot score a rival does not show that a model is the highest.
    SELECT
        run_id, variant, condition, target, 2, 'highest', name || ' scores highest' || by_fit,
        if(rank = 1 AND bool_or(is_missed) OVER (PARTITION BY run_id, variant, condition, target), NULL, rank = 1)
    FROM named
    WHERE measure <> 'classification' -- whose models differ in their chance levels
    UNION ALL
    SELECT
        run_id, variant, condition, target, 3, 'better', a.name || ' beats ' || b.name || a.by_fit,
        significant AND tests.ci_low > 0
    FROM named AS a
    JOIN named AS b USING (run_id, variant, condition, target)
    LEFT JOIN (
        SELECT * RENAME (run_id AS run, variant AS its_variant, condition AS its_condition, target AS its_target)
        FROM variant_comparisons_both_ways
    ) AS tests
        ON (run, its_variant, its_condition, its_target) = (run_id, variant, condition, target)
        AND (model_a, input_a, model_b, input_b) = (a.model, a.input, b.model, b.input)
    UNION ALL
    SELECT run_id, variant, condition, target, 4, 'related', name || ' is related to the target' || by_fit, p < 0.05
    FROM named
)

SELECT
    study, source, condition, target, kind, conclusion,
    count(*) FILTER (holds) AS n_holding, count(holds) AS n_tested, count(*) AS n_variants,
    n_holding = n_variants AS holds_in_all,
    string_agg(variant, '; ' ORDER BY variant) FILTER (NOT holds) AS fails_in,
    string_agg(variant, '; ' ORDER BY variant) FILTER (holds IS NULL) AS untested_in,
    run_id
FROM current_runs
JOIN outcomes USING (run_id)
GROUP BY study, source, run_id, condition, target, step, kind, conclusion
HAVING n_holding > 0
ORDER BY study, condition NULLS FIRST, target, step, n_holding DESC, conclusion
