"""Grade stored trials with a model, and measure that model against human labels."""

lazy from .config import JudgeConfig
lazy from .judge_run import JudgeOutcome, judge_stored_run
lazy from .live import LiveJudging
lazy from .setup import JudgePlanner, JudgeScope

__all__ = ["JudgeConfig", "JudgeOutcome", "JudgePlanner", "JudgeScope", "LiveJudging", "judge_stored_run"]
