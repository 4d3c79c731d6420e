import contextlib
import secrets
import threading
from pathlib import Path

import pytest

from ray_bisect.cluster import Cluster
from ray_bisect.cluster.litter import labels_for, remove_trial, this_process
from ray_bisect.cluster.sandbox import Sandbox
from ray_bisect.cluster.timeline import Timeline
from ray_bisect.home import Home
from ray_bisect.model.environments import EnvironmentSpec
from ray_bisect.releases import choose_pythons, load_catalog
from ray_bisect.trial.sites import Sites
from ray_bisect.trial.slots import cluster_slot


@contextlib.contextmanager
def empty_cluster(name):
    home = Home.locate()
    catalog = load_catalog(home)
    release = catalog.resolve(name)
    (site,) = Sites((), home, catalog).all
    python = choose_pythons([release], site.engine.architecture)[release.version]
    trial = f"test-{secrets.token_hex(4)}"
    with (
        site.store.use(EnvironmentSpec(release.version, python)) as environment,
        cluster_slot(site.slots_folder, site.capacity, threading.Event()),
    ):
        labels, programs = labels_for(trial, this_process()), Path(__file__).with_name("programs")
        try:
            yield Cluster(Sandbox(site.engine, environment, labels, Timeline(), programs))
        finally:
            remove_trial(site.engine, trial)


@pytest.fixture(scope="session")
def cluster_on():
    """A context manager: a real cluster of that release, with no container yet."""
    return empty_cluster
