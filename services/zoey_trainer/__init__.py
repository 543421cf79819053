"""The trainer service: the one owner of the model."""
