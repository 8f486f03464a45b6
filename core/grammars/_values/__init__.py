"""The notations in which arguments' values are written, which several grammars share."""
