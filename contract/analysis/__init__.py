"""Statistics applied to runs: comparisons, baselines and judge calibration."""
