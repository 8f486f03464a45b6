"""Turning a message back into what a model would have generated for it."""
