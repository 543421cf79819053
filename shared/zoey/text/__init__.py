"""Text as Zoey reads it: GPT-2 tokens, documents, and windows."""
