"""The Docker engine: connecting, and running commands in containers with a deadline."""

from ray_bisect.engine.commands import Completed, execute
from ray_bisect.engine.connection import LABEL, Engine

__all__ = ["LABEL", "Completed", "Engine", "execute"]
