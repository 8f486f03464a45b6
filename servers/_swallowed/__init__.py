"""Calls that a back end's parser takes out of the text, and then drops. Ollama's does so."""
