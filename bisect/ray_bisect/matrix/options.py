"""What the plugin's options ask for."""

import pytest

from ray_bisect.engine import Engine
from ray_bisect.hunt.course import Recipe
from ray_bisect.model.days import parse_deps
from ray_bisect.releases import Catalog, choose_pythons


def recipe_of(config: pytest.Config) -> Recipe:
    python, deps = config.getoption("ray_python"), config.getoption("ray_deps")
    choose_pythons([], "", override=python)
    return Recipe(python, dependencies_as_of=parse_deps(deps, "--ray-deps"))


def wanted_releases(config: pytest.Config, catalog: Catalog) -> str:
    typed = config.getoption("ray")
    return catalog.admit_wheels(
        "boundaries" if typed is None else typed,
        config.getoption("ray_python"),
        lambda: Engine().architecture,
    )
