"""Resolution of model ids to endpoints. No request is sent."""

import pytest

from trace_evals.backend.llm.endpoint import Endpoint


@pytest.mark.parametrize(
    ("host", "expected_url"),
    [("box", "http://box:11434/v1"), ("box:99", "http://box:99/v1"), ("https://box/v1/", "https://box/v1")],
)
def test_ollama_needs_no_key_and_accepts_a_bare_host(host, expected_url):
    endpoint = Endpoint.from_model_id("ollama/qwen3", {"OLLAMA_HOST": host})
    assert endpoint.base_url == expected_url
    assert endpoint.context_tokens == 4096
    assert list(endpoint.find_config_errors()) == []
