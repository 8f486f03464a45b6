"""Turning JSON schemas into rules of xgrammar's EBNF. This knows no format, and no xgrammar."""
