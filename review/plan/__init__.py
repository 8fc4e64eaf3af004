"""The plan gate: measuring and assessing a proposal, and detecting drift from it."""
