-- The measures that score a fit on held-out items.
-- internal
-- column measure: The measure's name
-- column fitted_by: The section of a study that asks for the fit; empty for fitted RSA
FROM (VALUES
    ('reweighted', NULL), ('layer-mixture', NULL), ('encoding', 'encoding'), ('encoding-rsa', 'encoding'),
    ('identification', 'encoding'), ('decoding', 'decoding'), ('classification', 'decoding')
) AS _(measure, fitted_by)
