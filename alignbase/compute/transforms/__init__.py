"""The declared steps from arrays to arrays."""
