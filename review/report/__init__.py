"""The change report: its model, its seal, the decision derived from it, and its output formats."""
