"""Sandboxed execution of a change's commands, evidence stages and generated tests."""
