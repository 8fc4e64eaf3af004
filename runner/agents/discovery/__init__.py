"""Infer from an agent CLI's model requests which tools, instructions and skills reached the model."""
