"""`evals view`: a loopback HTTP server that provides the report's browser client with data from the local store."""
