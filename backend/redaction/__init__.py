"""Find secrets, and redact them before data is stored, printed or sent."""

lazy from .redactor import API_KEY_PATTERNS, Redactor
lazy from .secrets import MIN_SECRET_LENGTH, find_secrets, is_secret_name

__all__ = ["API_KEY_PATTERNS", "MIN_SECRET_LENGTH", "Redactor", "find_secrets", "is_secret_name"]
