"""The models of the YAML files that users write: profiles and scenarios."""
