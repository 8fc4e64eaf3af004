"""Resolution of the reviewer's model, URL and API key."""

import pytest

from trace_evals.contract import UsageError
from trace_evals.review.policy.models import ReviewerPolicy
from trace_evals.review.reviewer import endpoint as endpoint_module


@pytest.fixture(autouse=True)
def docker_secrets_directory(tmp_path, monkeypatch):
    monkeypatch.setattr(endpoint_module, "DOCKER_SECRETS_DIRECTORY", str(tmp_path))
    return tmp_path


def resolve_endpoint(environ, **policy):
    return endpoint_module.resolve_reviewer_endpoint(ReviewerPolicy(**policy), environ)


def test_key_precedence_is_variable_then_file_then_docker_secret(tmp_path, docker_secrets_directory):
    (tmp_path / "key.txt").write_bytes(b"\xef\xbb\xbffrom-file\r\n")
    (docker_secrets_directory / "MY_KEY").write_text("from-docker\n")
    file_variable = {"MY_KEY_FILE": str(tmp_path / "key.txt")}
    for environ, expected_key in (
        (file_variable | {"MY_KEY": "from-variable"}, "from-variable"),
        (file_variable, "from-file"),
        ({}, "from-docker"),
    ):
        assert resolve_endpoint(environ, model="m", api_key_env="MY_KEY").key == expected_key


def test_empty_api_key_env_selects_no_key():
    endpoint = resolve_endpoint({"PROBE_API_KEY": "k"}, model="m", api_key_env="", endpoint="http://localhost:1/v1")
    assert endpoint.key is None


def test_endpoint_without_model_disables_reviewer():
    assert resolve_endpoint({"PROBE_REVIEWER_ENDPOINT": "https://llm.example/v1"}) is None


def test_bare_model_name_uses_openai_responses_api():
    assert resolve_endpoint({"PROBE_API_KEY": "k"}, model="m").provider == "openai-responses"


def test_environment_overrides_policy_and_provider_key_is_not_sent_to_custom_url():
    environ = {
        "ANTHROPIC_API_KEY": "provider-key",
        "OPENAI_API_KEY": "provider-key",
        "PROBE_REVIEWER_MODEL": "anthropic/claude",
    }
    direct = resolve_endpoint(environ, model="other")
    assert (direct.provider, direct.name, direct.key) == ("anthropic", "claude", "provider-key")
    custom = resolve_endpoint(environ | {"PROBE_REVIEWER_ENDPOINT": "https://llm.example/v1/chat/completions"})
    assert (custom.name, custom.base_url, custom.key) == ("anthropic/claude", "https://llm.example/v1", None)


def test_plain_http_is_accepted_when_enabled():
    environ = {"PROBE_REVIEWER_ENDPOINT": "http://llm.example/v1", "PROBE_REVIEWER_ALLOW_INSECURE_HTTP": "true"}
    assert resolve_endpoint(environ, model="m").base_url == "http://llm.example/v1"


@pytest.mark.parametrize(
    ("environ", "expected_message"),
    [
        ({}, "export PROBE_API_KEY"),
        ({"PROBE_API_KEY_FILE": "pasted-secret"}, "PROBE_API_KEY_FILE is not the path of a readable"),
        ({"PROBE_API_KEY": "pasted-secret\nmore"}, "one line"),
        ({"PROBE_REVIEWER_ENDPOINT": "http://llm.example/v1"}, "https://.*PROBE_REVIEWER_ALLOW_INSECURE_HTTP"),
        ({"PROBE_REVIEWER_ENDPOINT": "https://me:pasted-secret@llm.example/v1"}, "credentials"),
        ({"PROBE_REVIEWER_ENDPOINT": "https://llm.example/v1?key=pasted-secret"}, "query"),
    ],
)
def test_invalid_url_or_key_is_rejected_without_echoing_secret(environ, expected_message):
    with pytest.raises(UsageError, match=expected_message) as exc_info:
        resolve_endpoint(environ, model="m")
    assert "pasted-secret" not in str(exc_info.value)
