"""From what users give to documents: listing files, and a reader for each format."""
