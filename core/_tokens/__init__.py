"""Tokenizers: copying what a stream needs out of one, and decoding ids without it."""
