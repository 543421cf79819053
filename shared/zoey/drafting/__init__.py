"""Guessing an LLM's next tokens, so that it can check many in one pass."""
