"""Load YAML files into a validated `Suite`."""
