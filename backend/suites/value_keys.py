"""The scenario keys whose values are not plain text."""

REGEX_KEYS = ("regex", "pattern", "inputRegex", "answerRegex")
DATA_KEYS = ("input", "subset", "jsonSchema")
"""Their values are arbitrary JSON, so a key nested in one has no special meaning."""
