"""Jobs, nodes and actors read the same on both ends of Ray's history."""

import pytest

from ray_bisect.toolkit import Node, SceneError, Untestable

pytestmark = pytest.mark.engine


@pytest.mark.parametrize("release", ["1.13.0", "latest"])
def test_jobs_nodes_and_actors(cluster_on, release):
    with cluster_on(release) as cluster:
        storage = cluster.add_redis()
        if release == "1.13.0":
            with pytest.raises(Untestable, match="fault tolerance"):
                cluster.start(Node(storage=storage))
            storage = None
        cluster.start(Node(cpus=1, storage=storage))
        job = cluster.submit("named_actor.py", name="keeps")
        failing = cluster.jobs.submit("exit 3")
        job.wait_for("SUCCEEDED")
        with pytest.raises(SceneError, match="job-1 is FAILED, not SUCCEEDED"):
            failing.wait_for("SUCCEEDED")
        assert "the keeper is up" in job.logs()
        statuses = {name: state.status for name, state in cluster.jobs.states().items()}
        assert statuses == {"keeps": "SUCCEEDED", "job-1": "FAILED"}

        head = cluster.wait_until("the head is listed", lambda: cluster.dashboard.node(cluster.head))
        keeper = cluster.dashboard.actor("keeper")
        assert (keeper.class_name, keeper.state, keeper.node_id) == ("Keeper", "ALIVE", head.id)
        assert head.state == "ALIVE"
        seen = [event.text for event in cluster.timeline.events if event.kind == "observation"]
        assert seen.count("job keeps is SUCCEEDED") == 1
