"""Runs in the sandbox: calls one function with each input, and writes each result as a JSON line.

This script runs on the reviewed project's interpreter, so it may use only the standard library of Python 3.8.
"""

from __future__ import annotations

import asyncio
import hashlib
import importlib
import inspect
import itertools
import json
import os
import re
import signal
import sys
from collections.abc import Iterator
from typing import Any

_MAX_DEPTH = 8
_MAX_ITERATOR_ITEMS = 200
_MAX_RESULT_LENGTH = 200
_MAX_TIMEOUTS = 3


class _CallTimeoutError(BaseException):
    """Derives from `BaseException`, so that `except Exception` in the function under test does not catch it."""


def _raise_timeout(*_: object) -> None:
    raise _CallTimeoutError


def _get_public_attributes(value: Any) -> dict[str, Any]:
    attributes: dict[str, Any] = dict(getattr(value, "__dict__", {}))
    for base_class in value.__class__.__mro__:
        for name in getattr(base_class, "__slots__", ()):
            if hasattr(value, name):
                attributes[name] = getattr(value, name)
    return {name: attribute for name, attribute in attributes.items() if not name.startswith("_")}


def _format_value(value: Any, depth: int = 0) -> str:
    """Return the same text for equal values: without addresses, and with dictionaries and sets sorted."""

    def format_items(items: Any) -> list[str]:
        return [_format_value(item, depth + 1) for item in items]

    value_class: Any = value.__class__
    if depth > _MAX_DEPTH:
        return "…"
    if issubclass(value_class, dict):
        return "{" + ", ".join(sorted(": ".join(format_items(pair)) for pair in value.items())) + "}"
    if issubclass(value_class, (set, frozenset)):
        return "{" + ", ".join(sorted(format_items(value))) + "}" if value else "set()"
    if issubclass(value_class, list):
        return "[" + ", ".join(format_items(value)) + "]"
    if issubclass(value_class, tuple):
        return "(" + ", ".join(format_items(value)) + ")"
    if issubclass(value_class, Iterator):
        return "iter([" + ", ".join(format_items(itertools.islice(value, _MAX_ITERATOR_ITEMS))) + "])"
    if value_class.__repr__ is object.__repr__:
        return f"{value_class.__name__}({_format_value(_get_public_attributes(value), depth + 1)})"
    if issubclass(value_class, (str, bytes)):
        return repr(value)
    return re.sub(r" at 0x[0-9a-f]+", "", repr(value))


def _truncate_result(text: str) -> str:
    """Truncate a long `text`, and append a hash so that a difference in the omitted part is still detected."""
    if len(text) <= _MAX_RESULT_LENGTH:
        return text
    text_hash = hashlib.sha256(text.encode(errors="replace")).hexdigest()
    return f"{text[:_MAX_RESULT_LENGTH]}… ({text_hash[:16]})"


def _evaluate_arguments(argument_list: str, module: Any) -> Any:
    """Evaluate the source text `argument_list` in the namespace of `module`. Return `(args, kwargs)`."""

    def collect_arguments(*args: Any, **kwargs: Any) -> Any:
        return args, kwargs

    return eval(f"_collect_arguments({argument_list})", {**vars(module), "_collect_arguments": collect_arguments})


def _call_target(module: Any, job: dict[str, Any], argument_lists: list[str]) -> str:
    """Call the job's function, and describe its return value and any mutation of its receiver or arguments."""
    owner = getattr(module, job["owner"]) if job["owner"] else module
    mutable_values: list[Any] = []
    if len(argument_lists) > 1:
        args, kwargs = _evaluate_arguments(argument_lists[0], module)
        owner = owner(*args, **kwargs)
        mutable_values.append(owner)
    args, kwargs = _evaluate_arguments(argument_lists[-1], module)
    mutable_values += [*args, *kwargs.values()]
    state_before = _format_value(mutable_values)
    return_value = getattr(owner, job["name"])(*args, **kwargs)
    if inspect.iscoroutine(return_value):
        return_value = asyncio.run(return_value)
    result = _format_value(return_value)
    state_after = _format_value(mutable_values)
    return result if state_after == state_before else f"{result}, leaving {state_after}"


def _observe_call(module: Any, job: dict[str, Any], argument_lists: list[str]) -> dict[str, Any]:
    """Return the output row for one call. It is empty if the call timed out or ran out of memory."""
    try:
        signal.setitimer(signal.ITIMER_REAL, job["timeout_ms"] / 1000)
        try:
            result = _call_target(module, job, argument_lists)
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)
    except (_CallTimeoutError, MemoryError):
        return {}
    except BaseException as error:
        is_type_error = isinstance(error, (TypeError, AttributeError))
        return {"gave": f"raises {type(error).__name__}", "raised": True, "wrong_type": is_type_error}
    return {"gave": _truncate_result(result)}


def _import_target_module(job: dict[str, Any]) -> Any:
    sys.path[:1] = [os.path.abspath(job["import_root"]), os.getcwd()]
    sys.path.append(os.path.abspath(os.path.dirname(job["path"])))
    module = importlib.import_module(job["module"])
    if not os.path.samefile(module.__file__ or "", job["path"]):
        sys.exit(f"importing {job['module']} loads {module.__file__} instead of {job['path']}")
    return module


def main() -> None:
    """Run the job in the file `$EVALS_FUZZ_JOB`, and write the results to `$EVALS_FUZZ_OUT`."""
    with open(os.environ["EVALS_FUZZ_JOB"], encoding="utf-8") as job_file:
        job = json.load(job_file)
    with open(os.environ["EVALS_FUZZ_OUT"], "w", buffering=1) as output_file:
        module = _import_target_module(job)
        signal.signal(signal.SIGALRM, _raise_timeout)
        timeout_count = 0
        for index, argument_lists in enumerate(job["inputs"]):
            observation = _observe_call(module, job, argument_lists)
            output_file.write(json.dumps({"input": index, **observation}) + "\n")
            if not observation:
                timeout_count += 1
            if timeout_count == _MAX_TIMEOUTS:
                return


if __name__ == "__main__":
    main()
