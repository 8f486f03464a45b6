"""Tracing an output: recording where the engine found each part, and judging how it is written."""
