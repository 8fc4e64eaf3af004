"""User-written glob patterns.

`*` and `?` match within one path segment, `**` matches across segments, `[abc]` is a character class, and `{a,b}`
matches either alternative.
"""

import re
from functools import lru_cache

from ..json_values import quote_value

_TOKEN = re.compile(r"\*\*/?|\[[^\]/]+\]|\{[^{},]*,[^{}]*\}|.", re.DOTALL)
_WILDCARD_REGEXES = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}


@lru_cache(maxsize=1024)
def _compile_glob(glob: str) -> re.Pattern[str]:
    return re.compile("".join(map(_translate_token, _TOKEN.findall(glob))), re.DOTALL)


def _translate_token(token: str) -> str:
    if len(token) > 2 and token[0] == "{":
        alternatives = (_compile_glob(alternative).pattern for alternative in token[1:-1].split(","))
        return f"(?:{'|'.join(alternatives)})"
    if len(token) > 2 and token[0] == "[":
        characters = re.sub(r"[\\\[^]", r"\\\g<0>", token[1:-1])
        return f"[{re.sub(r'^!', '^', characters)}]"
    return _WILDCARD_REGEXES.get(token) or re.escape(token)


def match_glob(glob: str, path: str) -> bool:
    """Return whether `glob` matches all of `path`. A glob also matches itself, for file names such as `[id].tsx`."""
    return glob == path or _compile_glob(glob).fullmatch(path) is not None


def is_within_glob(glob: str, path: str) -> bool:
    """Return whether `glob` matches `path` or one of its parent directories."""
    glob = glob.removeprefix("./").strip("/")
    return glob in ("", ".") or match_glob(glob, path) or path.startswith(f"{glob}/") or match_glob(f"{glob}/**", path)


def validate_glob(glob: str) -> str:
    """Return `glob`, or raise `ValueError` if it does not compile."""
    try:
        _compile_glob(glob)
    except re.error as error:
        raise ValueError(
            f"{quote_value(glob)} is not a valid glob ({error.msg}); use ? to match a literal bracket"
        ) from None
    return glob
