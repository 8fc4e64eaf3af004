"""The typed data behind every report. It contains no markup."""
