"""Reference agents, which need no model because they derive their behavior from a scenario's solution."""
