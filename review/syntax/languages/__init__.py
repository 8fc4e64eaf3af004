"""One `Dialect` for each supported grammar."""
