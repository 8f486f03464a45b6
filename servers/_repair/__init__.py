"""Turning the markup that another server leaves in `content` into tool calls and reasoning."""
