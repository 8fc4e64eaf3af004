"""The check protocol and the built-in check types."""

# These imports are eager because importing a module registers its check types.
from . import (
    answer,
    apify,
    apify_reference,
    budget,
    calls,
    change,
    cites,
    commands,
    grounded,
    logic,
    permissions,
    skills,
    subagents,
    subject,
    workspace,
)
from .base import CHECK_TYPES, AnyCheck, Check, Context, Finding, parse_check, register_check

__all__ = [
    "CHECK_TYPES",
    "AnyCheck",
    "Check",
    "Context",
    "Finding",
    "answer",
    "apify",
    "apify_reference",
    "budget",
    "calls",
    "change",
    "cites",
    "commands",
    "grounded",
    "logic",
    "parse_check",
    "permissions",
    "register_check",
    "skills",
    "subagents",
    "subject",
    "workspace",
]
