"""The Python API (`tools.api`) and its front ends: the `evals` command, the pytest plugin and the Apify Actors."""
