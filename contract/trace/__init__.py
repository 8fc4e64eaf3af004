"""The stored trace of a trial, and the evidence that the harness collects."""
