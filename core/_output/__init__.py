"""Where a reader's findings go: calls, content and reasoning, on their way to being events."""
