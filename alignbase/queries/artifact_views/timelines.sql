-- Each timeline's events, without the pauses. `item` names their vectors in `embeddings`.
SELECT study, input, item, run, onset, "offset", text
FROM stored
