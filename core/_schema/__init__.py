"""One model of a tool's JSON schema, which serves the readers, the grammars and the validator."""
