"""Building the decoding grammar of a whole turn, as xgrammar's structural tag or as GBNF."""
