"""A model of a fixed size that gives each text one of its labels."""
