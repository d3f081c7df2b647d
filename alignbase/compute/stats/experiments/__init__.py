"""What a target's rows show of its experiment, and the tests that are valid for it."""
