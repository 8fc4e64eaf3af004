"""Plans runs, executes their trials and collects the evidence. This module exports the plug-in interface."""

# Not lazy: these imports register the built-in agents and collectors, which must precede those of plug-ins.
from .agents import Agent, converse, register_agent
from .apify.integration import ApifyIntegration
from .transcripts import FORMATS, Transcript, TranscriptParser
from .trial.collectors import Collector, register_collector
from .trial.context import Trial, TrialFault

__all__ = [
    "FORMATS",
    "Agent",
    "ApifyIntegration",
    "Collector",
    "Transcript",
    "TranscriptParser",
    "Trial",
    "TrialFault",
    "converse",
    "register_agent",
    "register_collector",
]
