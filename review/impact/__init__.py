"""Impact analysis: the callers of changed functions, and the tests that reach them."""
