"""What Zoey remembers."""
