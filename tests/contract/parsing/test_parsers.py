"""Property tests of the regex validator and the shell tokenizer."""

import shlex

from hypothesis import given, settings
from hypothesis import strategies as st

from trace_evals.contract.parsing.regexes import search_regex, validate_regex
from trace_evals.contract.parsing.shell import iter_simple_commands

REGEX_TOKENS = st.sampled_from([*"az0-|^$()[]{}*+?.\\", r"\d", r"\b", "(?i)", "(?:", "{2}", "a-z"])


@settings(max_examples=400)
@given(st.lists(REGEX_TOKENS, min_size=1))
def test_validated_regex_compiles(tokens):
    try:
        pattern = validate_regex("".join(tokens))
    except ValueError as error:
        assert "regex" in str(error)
    else:
        match = search_regex(pattern, "")
        assert match is None or match[0] == ""


@given(st.lists(st.text(" ab'\"\\;|&#$()<\n`"), max_size=4))
def test_quoted_arguments_are_not_parsed_as_commands(arguments):
    assert list(iter_simple_commands(shlex.join(["echo", *arguments]))) == [["echo", *arguments]]
