"""Validation against JSON Schemas from suites and MCP servers. Remote references are never fetched."""

from functools import lru_cache
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator
lazy import jsonschema_rs

from ..base import resolve_scalars
from ..errors import Undecidable
from ..json_values import dump_canonical_json, parse_json

_MAX_MESSAGE_LENGTH = 200


@lru_cache(maxsize=1024)
def _compile_schema(schema_json: bytes) -> jsonschema_rs.Validator:
    try:
        return jsonschema_rs.validator_for(parse_json(schema_json), offline=True, validate_formats=True)
    except (ValueError, jsonschema_rs.ReferencingError) as error:
        raise ValueError(f"invalid JSON Schema: {str(error).splitlines()[0]}; fix that part of the schema") from None


def _get_validator(schema: dict[str, Any]) -> jsonschema_rs.Validator:
    try:
        return _compile_schema(dump_canonical_json(schema))
    except ValueError as error:
        raise Undecidable(str(error)) from None


def find_schema_violation(schema: dict[str, Any], value: Any) -> str | None:
    """Return a description of one way in which `value` violates `schema`, or None if it is valid.

    Raises:
        Undecidable: `schema` itself is invalid.
    """
    validator = _get_validator(schema)
    if validator.is_valid(value):
        return None
    # `min` makes the choice deterministic. A message starts with the offending value, so its end is kept.
    return min(
        f"at /{'/'.join(map(str, error.instance_path))}: {error.message[-_MAX_MESSAGE_LENGTH:]}"
        for error in validator.iter_errors(value)
    )


def find_invalid_path(schema: dict[str, Any], value: Any) -> list[str | int] | None:
    """Return the path of an element of `value` that violates `schema` or is missing, or None if `value` is valid.

    Raises:
        Undecidable: `schema` itself is invalid.
    """
    return min(map(_get_error_path, _get_validator(schema).iter_errors(value)), key=str, default=None)


def _get_error_path(error: jsonschema_rs.ValidationError) -> list[str | int]:
    kinds = jsonschema_rs.ValidationErrorKind
    match error.kind:
        case kinds.Required(property=key):
            return [*error.instance_path, key]
        case kinds.AdditionalProperties(unexpected=keys):
            return [*error.instance_path, min(keys)]
        case kinds.AnyOf(context=branches) | kinds.OneOfNotValid(context=branches):
            # The branch with the deepest error is the closest match, such as the object in an optional object.
            paths = (_get_error_path(nested) for branch in branches for nested in branch)
            return max(paths, key=len, default=error.instance_path)
        case _:
            return error.instance_path


def _validate_schema(schema: dict[str, Any]) -> dict[str, Any]:
    _compile_schema(dump_canonical_json(schema))
    return schema


JsonSchema = Annotated[dict[str, Any], BeforeValidator(resolve_scalars), AfterValidator(_validate_schema)]
