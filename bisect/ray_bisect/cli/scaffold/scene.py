"""One scene: the fixture acts it out and returns what it saw, and each test judges one behaviour."""

import pytest

from ray_bisect.toolkit import Node, known


@pytest.fixture(scope="module")
def keeper(cluster, trigger):
    # Whatever goes wrong in here is an `error`, and never the bug.
    cluster.start(head=Node(cpus=0, quick_failure_detection=True), workers=[Node(cpus=1)])
    cluster.head.run_program("start_actor.py")

    worker = cluster.workers[0]
    if trigger:  # False in the control, which must come out clean.
        worker = cluster.replace(worker)
    node = cluster.wait_until("the worker is listed", lambda: cluster.dashboard.node(worker))

    def settled():
        actor = cluster.dashboard.actor("keeper")
        is_back = actor and actor.state == "ALIVE" and actor.node_id == node.id
        return actor if is_back or (actor and actor.state == "DEAD") else None

    return cluster.wait_until("the actor is back, or dead for good", settled, timeout=180, every=1)


# Once it is measured, say where it shows: @known(affects="<2.23", reported_on="2.1.0", issue=30731)
@known(affects="none")
def test_actor_lost(keeper):
    """A restartable actor dies for good when its node is replaced."""
    # A failed assertion means `present`, and its message is the reason that reports give.
    assert keeper.state == "ALIVE", f"the actor is {keeper.state}, though it may restart without limit"
