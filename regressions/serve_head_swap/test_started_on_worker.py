import pytest

from ray_bisect.toolkit import known


@pytest.fixture(scope="module")
def symptom(serve):
    serve.start(workers=1)
    serve.deploy_from(serve.cluster.workers[0])
    return serve.update_head()


@known(affects=">=2.6", needs=">=2.0", reported_on="2.8.1", issue=42390)
def test_controller_stuck_worker_owner(symptom):
    """The same, in every update, when Serve was first started from a worker."""
    assert symptom is None, symptom
