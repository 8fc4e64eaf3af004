"""The evidence stages other than fuzzing. Each runs commands and returns its record."""
