"""One serializer for each output format."""
