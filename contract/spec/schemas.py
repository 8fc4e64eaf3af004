"""JSON Schemas generated from the pydantic models that validate suites and traces."""

from typing import Any

from pydantic.json_schema import models_json_schema

from ..checks import CHECK_TYPES
from ..json_values import is_list, is_object
from ..trace.models import Trace
from .profile import Profile
from .scenario import ScenarioFile

SCHEMA_NAMES = ("profile", "scenarios", "trace")


def _insert_check_references(schema: Any) -> Any:
    """Replace each placeholder schema that `AnyCheck` emits with a reference to the union of the check types."""
    if is_list(schema):
        return [_insert_check_references(item) for item in schema]
    if not is_object(schema):
        return schema
    if schema.get("title") == "AnyCheck":
        return {"$ref": "#/$defs/AnyCheck"}
    return {key: _insert_check_references(value) for key, value in schema.items()}


def _build_scenario_file_schema() -> dict[str, Any]:
    check_classes = list(dict.fromkeys(CHECK_TYPES.values()))
    references, schema = models_json_schema([(model, "validation") for model in (ScenarioFile, *check_classes)])
    definitions = _insert_check_references(schema["$defs"])
    definitions["AnyCheck"] = {
        "type": "object",
        "required": ["type"],
        "properties": {"type": {"enum": sorted(CHECK_TYPES)}},
        "allOf": [
            {"if": {"properties": {"type": {"const": check_type}}}, "then": references[check_class, "validation"]}
            for check_type, check_class in sorted(CHECK_TYPES.items())
        ],
    }
    return references[ScenarioFile, "validation"] | {"$defs": definitions}


def build_json_schema(name: str) -> dict[str, Any]:
    """Return the JSON Schema for `name`, one of `SCHEMA_NAMES`, including the check types of loaded plug-ins."""
    header = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    if name == "scenarios":
        return header | _build_scenario_file_schema()
    model = {"profile": Profile, "trace": Trace}[name]
    return header | model.model_json_schema()
