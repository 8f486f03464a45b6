"""Logs, counters and captures, and the settings for them. The hosts and the proxy share these."""
