"""Validate YAML data with pydantic, and report each error with its position, cause and fix."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from ...contract import CHECK_TYPES, Check, is_list, is_object, lookup_path, quote_value, suggest_name
from .yaml_file import Location, YamlFile

type Locator = Callable[[Location], tuple[YamlFile, Location]]
"""Maps a location in the validated data to the file and location where that value was written."""

_EXPECTED_TYPES_BY_ERROR = {
    "string_type": "text",
    "int_type": "a whole number",
    "int_parsing": "a whole number",
    "int_from_float": "a whole number",
    "float_type": "a number",
    "float_parsing": "a number",
    "finite_number": "a number",
    "bool_type": "true or false",
    "bool_parsing": "true or false",
    "list_type": "a list",
    "dict_type": "a mapping of keys to values",
    "model_type": "a mapping of keys to values",
}


@dataclass(slots=True)
class ErrorCollector:
    """Appends the errors in some data to `errors`, each prefixed with the position that `locate` gives."""

    locate: Locator
    errors: list[str]
    ignore_missing_keys: bool = False
    """Skip model-level errors, because an error that is already reported may have dropped a key of the data."""
    ignore_unknown_checks: bool = False
    """Skip unknown check types, because the plug-in that defines them may have failed to load."""

    @classmethod
    def from_file(cls, file: YamlFile) -> Self:
        """Return a collector for the data of `file`, starting with its parse errors."""
        return cls(lambda location: (file, location), list(file.errors))

    def add_error(self, location: Location, message: str) -> None:
        """Record `message` for the value at `location`."""
        file, source_location = self.locate(location)
        self.errors.append(file.format_error(source_location, message))

    def validate_model[ModelT: BaseModel](self, model: type[ModelT], data: Any) -> ModelT | None:
        """Return `data` as an instance of `model`, or record its errors and return None."""
        try:
            return model.model_validate(data)
        except ValidationError as error:
            for details in error.errors(include_url=False):
                self._add_validation_error(details, model, data)
            return None

    def _add_validation_error(self, details: ErrorDetails, model: type[BaseModel], data: Any) -> None:
        location = list(details["loc"])
        if self.ignore_missing_keys and not location:
            return
        if details["type"] == "unknown_check":
            if self.ignore_unknown_checks:
                return
            location.append("type")
        file, source_location = self.locate(location)
        message = _format_message(details, model, data)
        is_unknown_key = details["type"] == "extra_forbidden"
        if is_unknown_key and "did you mean" not in message and file.is_flow_style(source_location[:-1]):
            message += " (if it is part of the value before it, quote that: a comma ends a value in {…})"
        self.errors.append(file.format_error(source_location, message))


def list_model_keys(model: type[BaseModel]) -> list[str]:
    """Return the YAML keys of the fields of `model`."""
    return [field.alias or name for name, field in model.model_fields.items()]


def _format_message(details: ErrorDetails, model: type[BaseModel], data: Any) -> str:
    error_type = details["type"]
    location = details["loc"]
    value = details["input"]
    # pydantic adds the names of a union's members, such as "list[str]", to the location.
    keys = [part for part in location if isinstance(part, str) and "[" not in part]
    name = f"'{keys[-1]}'" if keys else "this"
    if error_type == "extra_forbidden":
        key = str(location[-1])
        return f"unknown key '{key}'; {suggest_name(key, _list_keys_at(model, data, location[:-1]))}"
    if error_type == "missing":
        return f"the key {name} is missing; add it"
    if error_type in ("too_short", "string_too_short") or (value is None and error_type in _EXPECTED_TYPES_BY_ERROR):
        return f"{name} is empty; give it a value or remove it"
    if error_type in _EXPECTED_TYPES_BY_ERROR:
        hint = ", so quote text that contains ': ' or starts with { or [" if error_type == "string_type" else ""
        return f"{name} cannot be {quote_value(value)}; it must be {_EXPECTED_TYPES_BY_ERROR[error_type]}{hint}"
    if error_type == "literal_error":
        expected = details.get("ctx", {})["expected"]
        choices = [choice.strip("' ") for choice in expected.replace(" or ", ",").split(",")]
        return f"{name} cannot be {quote_value(value)}; {suggest_name(str(value), choices)}"
    if error_type == "string_pattern_mismatch":
        return f"{quote_value(value)} cannot be used as a name here; use letters, digits and _"
    if error_type in ("value_error", "unknown_check"):
        return details["msg"].removeprefix("Value error, ")
    return f"{name} cannot be {quote_value(value)}; {details['msg'].replace('Input should', 'it must')}"


def _find_model_type(annotation: Any) -> type[BaseModel] | None:
    """Return the first pydantic model in the type `annotation`."""
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return annotation
    return next((model for argument in get_args(annotation) if (model := _find_model_type(argument))), None)


def _list_keys_at(model: type[BaseModel], data: Any, location: Location) -> list[str]:
    """Return the valid keys of the mapping at `location`, where `data` is the input of the root `model`."""
    for part in location:
        if is_list(data) or isinstance(part, str):
            data = lookup_path(data, str(part))
        annotations = {field.alias or name: field.annotation for name, field in model.model_fields.items()}
        model = _find_model_type(annotations.get(str(part))) or model
        if model is Check and is_object(data):
            model = CHECK_TYPES.get(str(data.get("type")), Check)
    return list_model_keys(model)
