import pytest

from ray_bisect.toolkit import known

# Each update is a lottery, which 2.8.1 survives about once in (WORKERS + 1) times.
WORKERS = 3
UPDATES = 3


@pytest.fixture(scope="module")
def symptom(serve, trigger):
    serve.start(workers=WORKERS)
    serve.deploy_from(serve.cluster.head)
    for update in range(1, (UPDATES if trigger else 1) + 1):
        if seen := serve.update_head():
            return f"in update {update}, {seen}"
    return None


@known(affects=">=2.6,<2.9", needs=">=2.6", flaky=True, reported_on="2.8.1", issue=42390)
def test_controller_stuck(symptom):
    """Serve's controller never restarts after a rolling update of the head."""
    assert symptom is None, symptom
