"""Format numbers and untrusted text for the page. The browser client formats no rates itself."""

from datetime import UTC, datetime

from ...contract import Rate, Run
from ...contract.formatting import format_duration, format_percent, format_usd, truncate_text
from .models import RateView


def build_rate_view(rate: Rate) -> RateView:
    """Format `rate` with its counts and confidence interval."""
    value = rate.value
    interval = rate.interval
    if value is None or interval is None:
        return RateView(range=None, percent="n/a", counts="0/0", interval="", inconclusive_count=rate.inconclusive)
    low, high = interval
    return RateView(
        range=(round(low, 3), round(value, 3), round(high, 3)),
        percent=format_percent(value),
        counts=f"{rate.passes:,}/{rate.decided:,}",
        interval=f"95% CI {format_percent(low)} to {format_percent(high)}",
        inconclusive_count=rate.inconclusive,
    )


def format_run_label(run: Run) -> str:
    """Format the start time and series of `run`. The time has seconds, so that consecutive runs differ."""
    time = datetime.fromtimestamp(run.started_at / 1000, UTC)
    return f"{time.day} {time:%b %Y, %H:%M:%S} UTC, {run.series}{'' if run.is_full else ', filtered'}"


def format_optional_cost(cost_usd: float | None) -> str | None:
    """Format `cost_usd`, or return None if it was not reported."""
    return None if cost_usd is None else format_usd(cost_usd, compact=True)


def format_optional_duration(seconds: float | None) -> str | None:
    """Format `seconds`, or return None if it was not reported."""
    return None if seconds is None else format_duration(seconds)


def format_timestamp(epoch_ms: int) -> str:
    """Format `epoch_ms` as, for example, "8 Jun 2026, 20:26 UTC"."""
    time = datetime.fromtimestamp(epoch_ms / 1000, UTC)
    return f"{time.day} {time:%b %Y, %H:%M} UTC"


def truncate_field(text: str, max_length: int = 400) -> str:
    """Truncate `text` to `max_length` characters, with a marker that differs from an ellipsis in the text."""
    return truncate_text(text, max_length, suffix="… [truncated]")
