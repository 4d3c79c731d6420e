"""Environments: the node image, a Python, and Ray with its dependencies as of a date."""

from ray_bisect.environments.store import EnvironmentStore

__all__ = ["EnvironmentStore"]
