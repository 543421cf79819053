"""Model files: their formats, and the one safe way to write them."""
