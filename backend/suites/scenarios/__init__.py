"""Convert scenario files to tasks: inheritance, variables and validation."""
