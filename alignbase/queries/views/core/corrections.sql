-- The current rows of $tests, with each p corrected among the tests of its family. An atlas's regions are one family.
-- view corrected_comparisons: tests=comparisons, family=analysis, condition, coalesce(atlas, target), measure, if(analysis LIKE 'partial%', input_a, ''), counted=coalesce(p, p_paper), atlases=JOIN target_families USING (run_id, condition, target)
-- view corrected_contrasts: tests=planned_contrasts, family=variant, counted=name, atlases=
-- view corrected_trends: tests=planned_trends, family=run_id, counted=name, atlases=
-- view corrected_variant_comparisons: tests=variant_comparisons, family=variant, condition, coalesce(atlas, target), counted=p, atlases=JOIN target_families USING (run_id, condition, target)
-- internal
-- column n_tests: The number of tests that the corrections allow for
-- column p: Two-sided p-value for new items and new participants, or as `resample` says, with Holm's correction
-- column p_items: The same for new items, with these participants
-- column p_participants: The same for new participants, with these items
-- column significant: Whether p is under 0.05
-- column *: That p-value with no correction, with Bonferroni's, or with Benjamini and Hochberg's (fdr)
WITH tests AS (
    SELECT
        study, source, $tests.*, $tests.rowid AS test,
        dense_rank() OVER (ORDER BY run_id, $family) AS family,
        count($counted) OVER (PARTITION BY run_id, $family) AS n_tests
    FROM current_runs
    JOIN $tests USING (run_id)
    $atlases
),

ranked AS (
    SELECT test, family, n_tests, kind, raw, row_number() OVER (PARTITION BY family, kind ORDER BY raw) AS place
    FROM tests UNPIVOT (raw FOR kind IN (p, p_items, p_participants))
),

corrected AS (
    SELECT
        test, kind, raw,
        least(max(raw * (n_tests - place + 1)) OVER (alike ORDER BY place), 1) AS holm,
        least(raw * n_tests, 1) AS bonferroni,
        least(min(raw * n_tests / place) OVER (alike ORDER BY place DESC), 1) AS fdr
    FROM ranked
    WINDOW alike AS (PARTITION BY family, kind)
)

SELECT
    tests.* EXCLUDE (test, family) REPLACE (main.holm AS p, items.holm AS p_items, people.holm AS p_participants),
    main.raw AS p_uncorrected, main.bonferroni AS p_bonferroni, main.fdr AS p_fdr,
    items.raw AS p_items_uncorrected, items.bonferroni AS p_items_bonferroni, items.fdr AS p_items_fdr,
    people.raw AS p_participants_uncorrected, people.bonferroni AS p_participants_bonferroni,
    people.fdr AS p_participants_fdr,
    main.holm < 0.05 AS significant
FROM tests
LEFT JOIN corrected AS main ON main.test = tests.test AND main.kind = 'p'
LEFT JOIN corrected AS items ON items.test = tests.test AND items.kind = 'p_items'
LEFT JOIN corrected AS people ON people.test = tests.test AND people.kind = 'p_participants'
