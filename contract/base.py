"""The pydantic base classes, and the field types that suite files share."""

import re
from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, GetJsonSchemaHandler
from pydantic.alias_generators import to_camel

from .json_values import UnquotedScalar, as_text, is_list, map_strings

_LEADING_ZERO = re.compile(r"[+-]?0\d")


class Spec(BaseModel):
    """The base class of user-written configuration. Keys are camelCase, and unknown keys are rejected."""

    model_config = ConfigDict(
        alias_generator=to_camel, extra="forbid", defer_build=True, allow_inf_nan=False, serialize_by_alias=True
    )


class Record(BaseModel):
    """The base class of stored data."""

    model_config = ConfigDict(extra="forbid", defer_build=True)

    def to_data(self) -> dict[str, Any]:
        """Return the stored form. It omits default values, so adding an optional field changes no seal."""
        return self.model_dump(exclude_defaults=True)


def _resolve_scalar(text: str) -> Any:
    if isinstance(text, UnquotedScalar) and not _LEADING_ZERO.match(text):
        return text.to_value()
    return str(text)


def _resolve_unambiguous_scalar(text: str) -> Any:
    if isinstance(text, UnquotedScalar) and as_text(text.to_value()) == text:
        return text.to_value()
    return text


def resolve_scalars(value: Any) -> Any:
    """Convert the unquoted scalars in `value` to their YAML 1.2 types.

    A number with a leading zero, such as a postal code, remains a string.
    """
    return map_strings(value, _resolve_scalar)


def resolve_unambiguous_scalars(value: Any) -> Any:
    """Convert the unquoted scalars in `value` whose JSON form is identical to their source text.

    Others, such as `1.10` and `010`, remain `UnquotedScalar`s, which match both the string and the number.
    """
    return map_strings(value, _resolve_unambiguous_scalar)


def build_shorthand_validator(key: str, model: type[Spec]) -> BeforeValidator:
    """Return a validator that accepts a string as shorthand for the `model` mapping `{key: string}`."""

    def expand_shorthand(value: Any) -> Any:
        return {key: value} if isinstance(value, str) else value

    return BeforeValidator(expand_shorthand, json_schema_input_type=model | str)


def _wrap_in_list(value: Any) -> Any:
    return value if is_list(value) else [value]


class _ListOrItemSchema:
    """Annotation metadata that makes the JSON Schema of a list also accept a single item."""

    @staticmethod
    def __get_pydantic_json_schema__(schema: Any, handler: GetJsonSchemaHandler) -> dict[str, Any]:
        list_schema = handler(schema)
        return {"anyOf": [list_schema, list_schema.get("items", {})]}


def _validate_json_path(path: str) -> str:
    # JSONPath roots and wildcards never resolve, so a rule that asserts their absence would always pass.
    if path.startswith(("$.", "$[")) or "[*]" in path or "[]" in path:
        raise ValueError(f"'{path}' is not a path to one value; write it as a.b[0].c, with no $ or *")
    return path


# These are not `type` statements, because pydantic would publish each one as a definition in the JSON Schemas.
T = TypeVar("T")
Text = Annotated[str, Field(min_length=1)]
JsonPath = Annotated[Text, AfterValidator(_validate_json_path)]
Count = Annotated[int, Field(ge=0)]
Amount = Annotated[float, Field(ge=0)]
Proportion = Annotated[float, Field(ge=0, le=1)]
PositiveProportion = Annotated[float, Field(gt=0, le=1)]
Percent = Annotated[float, Field(ge=0, le=100)]
Seconds = Annotated[float, Field(gt=0, le=7 * 24 * 3600)]
Json = Annotated[Any, BeforeValidator(resolve_scalars)]
JsonObject = Annotated[dict[str, Any], BeforeValidator(resolve_scalars)]
ExpectedValue = Annotated[Any, BeforeValidator(resolve_unambiguous_scalars)]
ListOrItem = Annotated[list[T], BeforeValidator(_wrap_in_list), _ListOrItemSchema]
NonEmptyList = Annotated[list[T], Field(min_length=1), BeforeValidator(_wrap_in_list), _ListOrItemSchema]
