"""Reports on stored runs: the HTML page, text formats, data frames and publishing. All read one data layer."""

lazy from .frames.builders import scores, tool_calls, trials

__all__ = ["scores", "tool_calls", "trials"]
