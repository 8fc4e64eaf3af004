"""Static analysis of a change. No repository code runs and no model is called."""
