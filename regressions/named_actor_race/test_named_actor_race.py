import pytest

from ray_bisect.toolkit import known


@pytest.fixture(scope="module")
def requests(cluster, trigger):
    # As in the report, the driver starts Ray itself.
    return cluster.add_node("head").run_program("get_or_create.py", trigger)


@known(affects=">=2.37,<2.41", flaky=True, reported_on="2.39.0", issue=48856)
def test_lookup_fails(requests):
    """`get_if_exists=True` neither gets the actor nor creates it."""
    assert requests["error"] is None, f"request {requests['failed_in_round']}: {requests['error']}"
