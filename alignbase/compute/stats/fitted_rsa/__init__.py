"""RSA with weights that are fitted on some items and scored on others."""
