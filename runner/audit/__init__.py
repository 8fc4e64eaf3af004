"""Mutation testing of scenarios: finds incorrect traces that the checks of a scenario accept."""
