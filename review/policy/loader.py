"""Load the policy. It is read from the base commit, so that a change cannot control its own review."""

import json
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Literal

from ...backend.suites.validation import ErrorCollector
from ...backend.suites.yaml_file import YamlFile
from ...backend.system.paths import read_limited_bytes
from ...contract import UsageError, hash_bytes, is_object, parse_json
from ..vcs.git import Repository
from .detection import build_default_policy, detect_commands, detect_language
from .models import POLICY_FILE, Policy

MAX_POLICY_BYTES = 2**20


@dataclass(frozen=True, slots=True)
class LoadedPolicy:
    """A policy, with its origin and the hash of its file."""

    policy: Policy
    source: Literal["base", "config", "default"]
    sha256: str


def load_policy(repository: Repository, base_tip: str, config_path: Path | None = None) -> LoadedPolicy:
    """Load the policy from `config_path`, else from the base commit, else build the default one.

    If a policy file omits the language or the image, it is detected from the base commit. Commands are never added.

    Args:
        repository: The repository under review.
        base_tip: The id of the base commit.
        config_path: A policy file on disk, from `--config`.

    Raises:
        UsageError: If the policy file is unreadable or invalid.
    """
    tree = repository.read_tree(base_tip)
    if config_path is not None:
        file_name = str(config_path)
        content = read_limited_bytes(config_path, MAX_POLICY_BYTES)
    elif entry := tree.get(POLICY_FILE):
        file_name = f"{base_tip[:12]}:{POLICY_FILE}"
        blobs = repository.read_blobs([entry.blob_id], max_bytes=MAX_POLICY_BYTES) if entry.is_file else {}
        if entry.blob_id not in blobs:
            raise UsageError(
                f"{file_name} must be a regular file of at most 1 MB; fix it, or pass another with --config"
            )
        content = blobs[entry.blob_id]
    else:
        language = detect_language(tree)
        commands = detect_commands(language, tree, partial(repository.read_file, base_tip))
        policy = build_default_policy(language, commands)
        return LoadedPolicy(policy, "default", hash_bytes(policy.to_json().encode()))

    policy = parse_policy(content, file_name)
    if policy.language == "unknown":
        policy.language = detect_language(tree)
    if not policy.sandbox.image:
        policy.sandbox.image = build_default_policy(policy.language).sandbox.image
    return LoadedPolicy(policy, "base" if config_path is None else "config", hash_bytes(content))


def parse_policy(content: bytes, file_name: str) -> Policy:
    """Parse and validate the JSON `content`, or raise `UsageError` with messages that start with `file_name`."""

    def reject_duplicate_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        data: dict[str, Any] = {}
        for key, value in pairs:
            if key in data:
                raise UsageError(f"{file_name}: duplicate key '{key}'; remove one")
            data[key] = value
        return data

    try:
        # `parse_json` rejects values that `json` accepts, such as NaN and lone surrogates.
        data = parse_json(json.dumps(json.loads(content, object_pairs_hook=reject_duplicate_keys)))
    except json.JSONDecodeError as error:
        raise UsageError(f"{file_name}:{error.lineno}:{error.colno}: not JSON ({error.msg}); fix the syntax") from None
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{file_name}: not JSON in UTF-8 ({error}); save it with that encoding") from None
    if not is_object(data):
        raise UsageError(
            f"{file_name}: a policy must be a JSON object with valid Unicode strings and finite numbers; "
            "`evals change init` writes one"
        )
    # The YAML parser reads JSON too, and records the position of each key. It does not accept tabs.
    collector = ErrorCollector.from_file(YamlFile(Path(file_name), content.replace(b"\t", b" ")))
    policy = collector.validate_model(Policy, data)
    if policy is None:
        raise UsageError(*collector.errors)
    return policy
