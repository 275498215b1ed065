"""Ollama, by its native route: the only one that can forbid truncation."""
