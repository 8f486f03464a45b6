- id: parser-lint
  name: parser-lint
  description: Keep tokenizers off the request path of LLM output parsers.
  entry: parser-lint
  language: python
  types: [python]
  # One process sees all the changed files, so a finding in a shared helper is printed once.
  require_serial: true
