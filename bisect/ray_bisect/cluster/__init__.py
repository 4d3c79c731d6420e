"""Containers on one sealed network, and Ray on them."""

from ray_bisect.cluster.cluster import Cluster
from ray_bisect.cluster.container import Container
from ray_bisect.cluster.node import Node, RayNode

__all__ = ["Cluster", "Container", "Node", "RayNode"]
