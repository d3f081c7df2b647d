-- The settings of the concept paper's models, as the built-in study `concepts` has them.
-- internal
-- column setting: A key of a model in a study file
-- column value: Its value in the paper; a setting that has no row is not set there
WITH paper AS (
    SELECT model, family, weights FROM study_models WHERE study = 'concepts' AND source = 'published'
),

particular AS (
    FROM (VALUES
        ('VisualBERT', 'tokenizer', 'google-bert/bert-base-uncased'),
        ('IDEFICS2', 'dtype', 'float16'), ('IDEFICS2', 'quantize', 'nf4-double'),
        ('IDEFICS2', 'image_splitting', 'false'), ('IDEFICS2', 'image_prompt', '{text}{image}'),
        ('LLaVA', 'dtype', 'float16'), ('LLaVA', 'quantize', 'nf4'),
        ('LLaVA', 'prompt', E'<|start_header_id|>user<|end_header_id|>\n\n{text}'),
        ('LLaVA', 'image_prompt', E'<|start_header_id|>user<|end_header_id|>\n\n{image}\n{text}'),
        ('BERT', 'dtype', 'bfloat16'), ('BERT', 'lone_word_pooling', 'all'),
        ('Mistral', 'dtype', 'bfloat16'), ('Mistral', 'lone_word_pooling', 'all'),
        ('Llama3', 'dtype', 'bfloat16'), ('Llama3', 'lone_word_pooling', 'all')
    ) AS _(model, setting, value)
),

usual AS (
    SELECT
        model, unnest(['weights', 'family', 'distance', 'dtype', 'pooling']) AS setting,
        unnest([weights, family, 'cosine', 'float32', 'target']) AS value
    FROM paper
)

FROM particular
UNION ALL FROM usual ANTI JOIN particular USING (model, setting)
