"""Measure the judge's agreement with human labels."""

lazy from .measure import CalibrationResult, calibrate

__all__ = ["CalibrationResult", "calibrate"]
