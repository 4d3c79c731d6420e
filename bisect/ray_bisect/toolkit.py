"""Everything that a regression's author imports."""

from ray_bisect.cluster import Cluster, Container, Node, RayNode
from ray_bisect.model.errors import SceneError, Untestable
from ray_bisect.plugin.marks import known

__all__ = ["Cluster", "Container", "Node", "RayNode", "SceneError", "Untestable", "known"]
