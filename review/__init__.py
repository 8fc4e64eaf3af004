"""Risk review of a code change.

The entry points are in `pipeline`, `planner`, `snapshot` and `scaffold`. This module imports nothing, so that
`evals change lint` and the scenario checks load neither the sandbox nor the model client.
"""
