"""Detects missing keys, programs, servers and cassettes before a run incurs any cost."""
