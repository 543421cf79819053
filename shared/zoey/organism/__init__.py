"""A whole Zoey, with her sparse map and her classic organism: her state, its files, and all that is done with it."""
