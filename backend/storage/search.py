"""Text search in the stored traces and results of a run."""

import re

from .store import Store

# ?2 is a fast prefilter on the raw JSON. ?3 then matches only text fields, so that JSON keys are not found.
_SELECT_MATCHING_TRACES = """
    WITH trials AS (
        SELECT trace, CAST(results.body AS TEXT) AS result_json, CAST(traces.body AS TEXT) AS trace_json
        FROM results JOIN traces ON traces.id = results.trace WHERE results.run = ?1
    )
    SELECT trace FROM trials WHERE (
        trace_json LIKE ?2 AND (
            EXISTS (
                SELECT 1 FROM json_each(trace_json, '$.steps') WHERE printf(
                    '%s %s %s %s %s %s %s %s %s',
                    value ->> 'name', value ->> 'text', value ->> 'thinking', value ->> 'task', value ->> 'input',
                    value ->> 'output', value ->> 'stderr', value ->> 'structured', value ->> 'refused'
                ) GLOB ?3
            )
            OR printf(
                '%s %s %s %s', trace_json ->> 'answer', trace_json ->> 'notes', trace_json ->> 'server_stderr',
                trace_json ->> '$.process.stderr'
            ) GLOB ?3
        )
    ) OR (
        result_json LIKE ?2 AND (
            printf(
                '%s %s %s', result_json ->> 'reasons', result_json ->> '$.judgement.reason',
                result_json ->> '$.judgement.suggestion'
            ) GLOB ?3
            OR EXISTS (SELECT 1 FROM json_each(result_json, '$.checks') WHERE value ->> 'reason' GLOB ?3)
        )
    )
"""


def search_trace_ids(store: Store, run_id: str, term: str) -> set[str]:
    """Return the traces of the run `run_id` in `store` whose transcript or reasons contain `term`, ignoring case."""
    # LIKE ignores only the case of ASCII letters, and JSON escapes some punctuation.
    prefilter = f"%{max(re.findall(r'[A-Za-z0-9_./-]+', term), key=len, default='')}%"
    pattern = f"*{''.join(map(_build_character_class, term))}*"
    return {
        trace_id
        for part_id in store.get_part_ids(run_id)
        for (trace_id,) in store.fetch_rows(_SELECT_MATCHING_TRACES, part_id, prefilter, pattern)
    }


def _build_character_class(character: str) -> str:
    """Return a GLOB pattern that matches `character` in either case."""
    cases = {form for form in (character, character.lower(), character.upper()) if len(form) == 1}
    return f"[{''.join(cases)}]" if len(cases) > 1 or character in "*?[" else character
