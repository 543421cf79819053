"""Learning each text once: what a model has read, known by its content, and what is left of a list of files."""
