"""Learning each text once: what a model has read, and what that leaves of its inputs."""
