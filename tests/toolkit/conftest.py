from functools import partial
from pathlib import Path

import pytest
from clusters import empty_cluster


@pytest.fixture(scope="session")
def cluster_on():
    return partial(empty_cluster, programs=Path(__file__).with_name("programs"))
