"""Token usage and cost of model responses."""

from collections.abc import Callable, Iterator
from typing import Any

lazy import genai_prices
lazy from pydantic_ai import ModelResponse

from ...contract import Usage

_MAX_USAGE_VALUE = 2**40


def build_usage(**fields: Any) -> Usage:
    """Build a `Usage` from reported `fields`, replacing negative and implausibly large values with None.

    Such a value would corrupt every total, and could hide an exceeded budget.
    """
    usage = Usage.model_validate(fields)
    for name, value in vars(usage).items():
        if value and not 0 <= value < _MAX_USAGE_VALUE:
            setattr(usage, name, None)
    return usage


def is_self_hosted(model_id: str) -> bool:
    """Return whether the `PROVIDER/MODEL` in `model_id` runs on the user's own server, and so has no price."""
    return model_id.startswith("ollama/")


def estimate_cost(model: str | None, usage: Usage, provider: str | None = None) -> float | None:
    """Compute a cost in USD from the list prices that are bundled with genai-prices.

    Args:
        model: The model name, as its vendor or a gateway writes it.
        usage: The token counts.
        provider: The provider that served the request. Its price takes precedence over the vendor's.

    Returns:
        None if the model has no known price or `usage` has no token counts.
    """
    if not model or usage.input_tokens is None:
        return None
    tokens = genai_prices.Usage(
        input_tokens=usage.input_tokens,
        output_tokens=usage.output_tokens or 0,
        cache_read_tokens=usage.cache_read_tokens or 0,
        cache_write_tokens=usage.cache_write_tokens or 0,
    )
    for name, provider_id in _iter_price_keys(model, provider):
        try:
            return float(genai_prices.calc_price(tokens, name, provider_id=provider_id).total_price)
        except LookupError, ValueError:
            continue
    return None


def _iter_price_keys(model: str, provider: str | None) -> Iterator[tuple[str, str | None]]:
    """Yield the model names and provider ids to look up, most specific first."""
    if provider:
        yield model, provider
    # Gateways prefix the name with the vendor, and write dots where the vendor writes dashes.
    vendor_name = model.rpartition("/")[2]
    for name in dict.fromkeys([model, vendor_name, vendor_name.replace(".", "-")]):
        yield name, None


def with_estimated_cost(
    usage: Usage, model: str | None, get_turn_usages: Callable[[], list[tuple[str | None, Usage]]]
) -> Usage:
    """Return `usage` with an estimated cost, unless it has a cost or none can be estimated.

    Args:
        usage: The total usage of a session.
        model: The session's model.
        get_turn_usages: Returns the model and usage of each request. Requests are priced individually if all have
            token counts, because price tiers depend on the size of one request.
    """
    if usage.cost_usd is not None or usage.output_tokens is None:
        return usage
    requests = get_turn_usages()
    if not requests or any(request_usage.output_tokens is None for _, request_usage in requests):
        requests = [(model, usage)]
    costs = [estimate_cost(request_model, request_usage) for request_model, request_usage in requests]
    if None in costs:
        return usage
    return usage.model_copy(update={"cost_usd": round(sum(cost or 0 for cost in costs), 9), "cost_estimated": True})


def get_token_usage(response: ModelResponse) -> Usage | None:
    """Return the token counts of `response`, or None if the server reported none, which pydantic-ai gives as zeros."""
    usage = response.usage
    if not (usage.input_tokens or usage.output_tokens):
        return None
    return build_usage(
        input_tokens=usage.input_tokens,
        output_tokens=usage.output_tokens,
        cache_read_tokens=usage.cache_read_tokens or None,
        cache_write_tokens=usage.cache_write_tokens or None,
    )


def get_usage(response: ModelResponse) -> Usage:
    """Return the token counts and cost of `response`. A cost that a gateway reported replaces the list price."""
    usage = get_token_usage(response)
    if usage is None:
        return Usage()
    if response.usage.cost is None:
        usage.cost_usd = estimate_cost(response.model_name, usage, response.provider_name)
    else:
        usage.cost_usd = build_usage(cost_usd=float(response.usage.cost)).cost_usd
    usage.cost_estimated = usage.cost_usd is not None
    return usage
