"""Combines evidence from several sources."""

from ...contract import Evidence, is_list, is_object


def merge_evidence(target: Evidence, source: Evidence) -> None:
    """Merge `source` into `target`: lists are concatenated, mappings are merged and other values are replaced."""
    for field_name, new_value in source:
        if new_value is None:
            continue
        old_value = getattr(target, field_name)
        if is_list(old_value):
            setattr(target, field_name, old_value + new_value)
        elif is_object(old_value):
            setattr(target, field_name, old_value | new_value)
        else:
            setattr(target, field_name, new_value)
