"""Display formats for counts, proportions, costs and durations."""


def format_count(count: int, noun: str, plural: str | None = None) -> str:
    """Format a count with its noun, as in "1 trial" and "1,200 trials".

    Args:
        count: The number of items.
        noun: The singular form.
        plural: The plural form. Defaults to `noun` followed by "s".
    """
    if count == 1:
        return f"1 {noun}"
    return f"{count:,} {plural or noun + 's'}"


def format_percent(proportion: float) -> str:
    """Format `proportion` as a whole percentage, or with two decimals if it would round to 0% or 100%."""
    if proportion in (0, 1) or 0.005 < proportion < 0.995:
        return f"{proportion:.0%}"
    return f"{proportion:.2%}"


def format_usd(amount: float, *, compact: bool = False) -> str:
    """Format `amount` in US dollars with four decimals. With `compact`, zero and amounts from $1 have two."""
    if compact and (amount == 0 or amount >= 1):
        return f"${amount:,.2f}"
    return f"${amount:,.4f}"


def format_duration(seconds: float) -> str:
    """Format `seconds` with one decimal, in minutes from 2 minutes and in hours from 2 hours."""
    if seconds < 120:
        return f"{seconds:.1f} s"
    if seconds < 7200:
        return f"{seconds / 60:.1f} min"
    return f"{seconds / 3600:,.1f} h"


def format_p_value(p_value: float) -> str:
    """Format `p_value` as in "p = 0.031" or "p < 0.001"."""
    return "p < 0.001" if p_value < 0.001 else f"p = {p_value:.3f}"
