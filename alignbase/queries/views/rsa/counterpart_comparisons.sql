-- Each model against its `counterpart`, by Spearman's correlation. The counterpart gets the word where it cannot read the input.
-- query: counterparts
-- column model: The model that names a counterpart
-- column input: What it saw
-- column counterpart_input: What the counterpart saw
-- column difference: The model's best score minus the counterpart's
-- column p: Two-sided bootstrap p-value, with Holm's correction over all pairs of models
-- note: p is about all that was resampled: by default, new items and new participants.
-- note: p_items is about new items, with these participants. p_participants is about new participants, with these items.
-- note: p and its interval are of the adjusted difference, which is corrected for the selection of layers.
-- note: p has Holm's correction, and the interval has none.
-- show: study, source, condition, target, model, input, counterpart
-- show: difference, adjusted_difference, ci_low, ci_high, p, p_items, p_participants, p_paper, paper_disagrees
-- report: 40 Models against their counterparts
WITH matched AS (
    SELECT both_ways.*, position
    FROM comparisons_both_ways AS both_ways
    JOIN models ON models.run_id = both_ways.run_id AND model = model_a AND counterpart = model_b
    WHERE measure = 'spearman' AND input_b IN (input_a, 'word')
    QUALIFY row_number() OVER (
        PARTITION BY study, source, condition, target, model_a, input_a ORDER BY input_b = input_a DESC
    ) = 1
)

SELECT
    study, source, condition, target,
    model_a AS model, input_a AS input, model_b AS counterpart, input_b AS counterpart_input,
    difference, ci_low, ci_high, p, p_uncorrected, p_bonferroni, p_fdr, p_paper,
    significant, significant_paper, paper_disagrees, n_tests, run_id, job_key,
    COLUMNS('^(adjusted_|se$|se_|resolvable|p_items|p_participants)')
FROM matched
ORDER BY study, source, condition, target, position, input
