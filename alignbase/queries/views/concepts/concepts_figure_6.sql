-- Figure 6 of the concept paper: every model gets the word alone, against the picture condition.
-- note: The paper gives no numbers for its vision-language models with the word alone.
-- score: rho
SELECT study, source, condition, target, model, input, family, layer, rho, ci_low, ci_high, p, p_paper, baseline
FROM best_layer
WHERE condition = 'picture' AND input = 'word' AND target IN ('languageLH', 'languageRH', 'visual')
ORDER BY study, source, target, position
