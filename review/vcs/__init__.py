"""Commits, diffs and file types, read from git without running repository code."""
