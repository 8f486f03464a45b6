"""One pass over a turn. It knows no model: every marker comes from a declaration."""
