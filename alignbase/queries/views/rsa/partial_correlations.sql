-- Each model's Spearman correlation before and after its counterpart is regressed out, both at their best layers.
-- query: partial
-- column rho: The plain Spearman score
-- column partial_p: One-sided bootstrap p-value of partial_rho, uncorrected
-- column difference: rho minus partial_rho
-- column difference_paper: rho minus partial_rho_paper
-- column p_paper: The p-value of difference_paper by the concept paper's test, uncorrected
-- column ci_low_paper: The lower end of the 95% bootstrap interval of difference_paper; only in runs of version 0.1.0
-- column ci_high_paper: The upper end of the 95% bootstrap interval of difference_paper; only in runs of version 0.1.0
-- column p_paper_bootstrap: Bootstrap p-value of difference_paper with Holm's correction; only in runs of version 0.1.0
-- column reason: Why there is no partial_rho
-- show: study, source, condition, target, model, input, counterpart, rho, partial_rho, partial_ci_low, partial_ci_high
-- show: partial_p, difference, ci_low, ci_high, p, partial_rho_paper, p_paper, paper_disagrees, reason
-- report: 60 Counterpart regressed out
WITH tests AS (
    SELECT
        run_id, model_a AS model, input_a AS input, condition, target,
        difference, ci_low, ci_high, p, p_uncorrected, p_bonferroni, p_fdr, significant, n_tests
    FROM corrected_tests
    WHERE analysis = 'partial-spearman'
),

paper_tests AS (
    SELECT
        run_id, model_a AS model, input_a AS input, condition, target,
        difference AS difference_paper, ci_low AS ci_low_paper, ci_high AS ci_high_paper,
        p AS p_paper_bootstrap, p_paper, significant_paper, n_tests AS n_paper_tests
    FROM corrected_tests
    WHERE analysis = 'partial'
)

SELECT
    study, source, condition, target, model, input, counterpart, layer, counterpart_layer,
    score AS rho, partial_rho, partial_ci_low, partial_ci_high, partial_rho_p AS partial_p,
    difference, ci_low, ci_high, p, p_uncorrected, p_bonferroni, p_fdr, significant,
    partial_rho_paper, partial_p_paper, difference_paper, p_paper, significant_paper,
    significant <> significant_paper AS paper_disagrees,
    partial_p_paper_bootstrap, ci_low_paper, ci_high_paper, p_paper_bootstrap,
    coalesce(nullif(n_tests, 0), n_paper_tests) AS n_tests,
    CASE
        WHEN partial_rho IS NOT NULL OR reason IS NOT NULL THEN reason
        WHEN source = 'published' THEN 'the paper reports only its own method'
        ELSE 'this run holds only the paper''s method; run the study again'
    END AS reason,
    run_id, job_key
FROM current_runs
JOIN partial_scores USING (run_id)
LEFT JOIN tests USING (run_id, model, input, condition, target)
LEFT JOIN paper_tests USING (run_id, model, input, condition, target)
ORDER BY study, source, condition, target, input, model
