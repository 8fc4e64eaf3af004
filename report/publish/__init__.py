"""Delivery of reports to directories, object stores and Slack."""
