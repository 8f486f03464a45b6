"""Turning JSON schemas into the rules of a grammar. This knows no format and no back end."""
