"""The transfer format of one grading. It contains the stored bytes themselves, so a copy is identical to its source.

A bundle is four lines of JSON: a header, the result, its scenario and its trace. The last two may be empty.
"""

from pydantic import ValidationError

from ...contract import SealedTrace, UsageError, dump_canonical_json, hash_bytes, is_object, parse_json
from .results import Grading, describe_trial
from .store import Store

BUNDLE_VERSION = 1


def pack_bundle(store: Store, grading: Grading, *, with_trace: bool, sealed: SealedTrace | None = None) -> bytes:
    """Serialize a grading.

    Args:
        store: The store that contains the grading's scenario and trace.
        grading: The grading to serialize.
        with_trace: Whether to include the trace.
        sealed: The trace, if the caller has already loaded it.
    """
    result = grading.parse_result()
    scenario = store.get_scenario(result.scenario_hash) or b""
    trace = (sealed or store.load_trace(result)).body if with_trace else b""
    header = {
        "bundle": BUNDLE_VERSION,
        "run": grading.run,
        "graded_at": grading.graded_at,
        "sha256": hash_bytes(grading.body + scenario),
    }
    return b"\n".join([dump_canonical_json(header), grading.body, scenario, trace])


def unpack_bundle(bundle: bytes) -> tuple[Grading, SealedTrace | None, bytes | None]:
    """Verify `bundle`, and return its grading, its trace and the JSON of its scenario.

    Raises:
        UsageError: The bundle was modified, is corrupt or has a newer format. The message names the trial if possible.
    """
    header_line, _, content = bundle.partition(b"\n")
    header = parse_json(header_line)
    version = header.get("bundle") if is_object(header) else None
    if isinstance(version, int) and version > BUNDLE_VERSION:
        raise UsageError("a result was written by a newer trace-evals; upgrade to read it")
    try:
        body, scenario, trace = content.split(b"\n")
        grading = Grading(str(header["run"]), parse_json(body)["trace"], int(header["graded_at"]), body)
        result = grading.parse_result()
        trial_name = describe_trial(result)
        if hash_bytes(body + scenario) != header["sha256"]:
            raise UsageError(f"the result of {trial_name} does not match its checksum: it was edited or corrupted")
        sealed = SealedTrace.from_stored(trace, result.seal, trial_name) if trace else None
    except LookupError, TypeError, ValueError, ValidationError:
        raise UsageError("a result is corrupt, or was written by a newer trace-evals") from None
    if sealed and (sealed.trace.id, sealed.trace.run) != (grading.trace, grading.run):
        raise UsageError(f"the trace of {trial_name} belongs to another trial")
    return grading, sealed, scenario or None
