"""A fake Langfuse server."""
