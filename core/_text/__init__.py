"""A cursor over streamed text, and the searches that readers make with it."""
