"""The judge's prompt. The bytes of the templates are part of the judge's version hash."""
