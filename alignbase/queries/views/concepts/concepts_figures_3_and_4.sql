-- Figure $number of the concept paper: each model's best layer in the $condition condition.
-- view concepts_figure_3: number=3, condition=sentence
-- view concepts_figure_4: number=4, condition=picture
-- score: rho
SELECT study, source, condition, target, model, input, family, layer, rho, ci_low, ci_high, p, p_paper, baseline
FROM concepts_best
WHERE condition = '$condition'
ORDER BY study, source, target, position
