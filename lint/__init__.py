"""`parser-lint`: keeps tokenizers off parsers' request path, without importing what it reads."""

from callsift.lint._cli import main

__all__ = ["main"]
