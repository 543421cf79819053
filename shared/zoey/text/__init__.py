"""Tokenizers, and the way from documents to windows of tokens."""
