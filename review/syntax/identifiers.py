"""Split identifiers into words, and detect those that relate to authorization or payments."""

import re
from typing import Literal

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+")
_AUTH_PHRASE = re.compile(
    r"\b(?:o?auth[nz]?|(?:un)?authori[sz]\w+|(?:un)?authentica\w+|log ?(?:in|out)|sign ?in|permissions?|passwords?"
    r"|credentials?|jwt|csrf|acl|rbac|(?:verify|validate|check|refresh|issue|revoke) (?:\w+ )?token"
    r"|(?:has|check|can|require|requires|verify|grant) (?:roles?|access|perms?)|is (?:admin|superuser))\b"
)
_PAYMENT_WORD = re.compile(r"\b(?:pay|payments?|payouts?|refund\w*|charges?|withdraw\w*|deposits?|settlements?)\b")
# These words also have other meanings, so they count only if every other word matches `_PAYMENT_CONTEXT_WORD`.
_AMBIGUOUS_PAYMENT_WORDS = frozenset(("capture", "transfer", "transfers", "balance", "balances", "settle"))
_PAYMENT_CONTEXT_WORD = re.compile(
    r"get|set|do|make|new|create|update|apply|process|handle|check|compute|calculate|execute|adjust|cancel|to|from"
    r"|funds?|money|accounts?|amount|orders?|cards?|wallet|bank|credits?|invoices?|transactions?|available|user"
)


def split_identifier(name: str) -> list[str]:
    """Split `name` into lowercase words. `checkCSRFToken` and `check_csrf_token` give the same result."""
    return [word.lower() for word in _WORD.findall(name)]


def detect_sensitive_topic(name: str) -> Literal["auth", "payment"] | None:
    """Return the sensitive topic that the identifier `name` suggests, if any."""
    words = split_identifier(name)
    phrase = " ".join(words)
    if _AUTH_PHRASE.search(phrase):
        return "auth"
    if _PAYMENT_WORD.search(phrase):
        return "payment"
    context_words = [word for word in words if word not in _AMBIGUOUS_PAYMENT_WORDS]
    has_ambiguous_word = len(context_words) < len(words)
    return "payment" if has_ambiguous_word and all(map(_PAYMENT_CONTEXT_WORD.fullmatch, context_words)) else None
