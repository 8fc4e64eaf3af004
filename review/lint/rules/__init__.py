"""The lint rules. Each module yields `Signal` objects for one category of risk.

A signal's id is a hash that includes its summary, so rewording a summary changes the ids in reports.
"""
