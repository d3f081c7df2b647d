-- The inputs of a study whose stimuli may differ from those of the same name in the concept paper.
-- internal
-- column departure: The difference, in words
WITH paper AS (
    FROM (VALUES
        (
            'sentence', 'data:pereira/screen_sentences.csv', ['Sentence_Screen', 'Word_Start', 'Word_End'],
            'cb3cf9f4e0e487d34d135f38a2261b71acd4cf348ae436c11e72e3dbce474c04'
        ),
        (
            'picture', 'data:pereira/concepts_with_start_end_idxs.csv', ['concepts', '', ''],
            '33ae7c36c1ae765e859319ef14e7a898d6913d5d9fed5b9328d005c509f89cf6'
        )
    ) AS _(input, paper_file, paper_columns, paper_sha256)
),

ours AS (
    SELECT
        run_id, input, file, sha256,
        list_transform(['text', 'start', 'end'], lambda name: settings::JSON -> 'inputs' -> input -> 'columns' ->> name) AS columns
    FROM current_runs
    JOIN studies USING (run_id)
    JOIN arrays USING (run_id)
    JOIN job_inputs USING (run_id, job_key)
    WHERE kind = 'stimuli' AND role = 'stimuli'
)

SELECT
    run_id, input,
    CASE
        -- A plain list holds nothing but the items, which are compared elsewhere.
        WHEN input = 'word' THEN if(lower(file) LIKE '%.txt', NULL, 'words from a table of the study''s own')
        WHEN file <> paper_file AND sha256 <> paper_sha256 THEN 'other ' || input || ' stimuli than the paper''s file'
        WHEN columns IS DISTINCT FROM paper_columns THEN 'other columns of the paper''s ' || input || ' stimuli'
    END AS departure
FROM ours
LEFT JOIN paper USING (input)
