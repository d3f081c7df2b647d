"""RSA at many places or times: searchlights and time courses."""
