"""The local store (`evals.db`) and export files. No other package runs SQL on the local store."""

lazy from .database import StoreError
lazy from .results import Grading
lazy from .runs import FOLLOW_UP_SUFFIX, MAIN_SERIES
lazy from .store import Store

__all__ = ["FOLLOW_UP_SUFFIX", "MAIN_SERIES", "Grading", "Store", "StoreError"]
