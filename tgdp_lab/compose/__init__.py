"""A cluster as a Docker Compose project: writing one, and starting each of its containers."""
