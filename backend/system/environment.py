"""Environment variable lookup."""

from collections.abc import Iterable, Mapping

_TRUE_VALUES = ("1", "true", "yes")


def get_first_variable(environ: Mapping[str, str], names: Iterable[str]) -> str | None:
    """Return the stripped value of the first of `names` that is set in `environ`.

    An empty value counts as unset, because CI services expand a missing secret to an empty string.
    """
    for name in names:
        if value := environ.get(name, "").strip():
            return value
    return None


def is_variable_enabled(environ: Mapping[str, str], name: str) -> bool:
    """Return whether the variable `name` is `1`, `true` or `yes` in `environ`, ignoring case."""
    return environ.get(name, "").strip().lower() in _TRUE_VALUES
