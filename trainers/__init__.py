"""Adapters for the libraries that train models on their own tool calls."""
