"""Services and faults on real containers. No Ray is started, which keeps these quick."""

import pytest

from ray_bisect.toolkit import SceneError

pytestmark = pytest.mark.engine


@pytest.fixture(scope="module")
def cluster(cluster_on):
    with cluster_on("2.23.0") as cluster:
        yield cluster


@pytest.fixture(scope="module")
def client(cluster):
    return cluster.add_container("client")


def ask(client, host, *words):
    """Redis's reply, or None if the client is left waiting."""
    done = client.run(["redis-cli", "-h", host, *words], timeout=3, check=False)
    return None if done.timed_out else done.output.strip()


def test_a_switch_moves_new_connections_and_leaves_open_ones(cluster, client):
    blue, green = cluster.add_redis("blue"), cluster.add_redis("green")
    switch = cluster.add_switch(ports=[6379])
    switch.point_at(blue)
    client.spawn("redis-cli -h service -r -1 -i 0.1 incr old", log="old")
    cluster.wait_until("the first connection is open", lambda: blue.get("old"))

    switch.point_at(green)
    client.run("redis-cli -h service set new 1")
    before = blue.get("old")
    cluster.wait_until("the first connection still leads to blue", lambda: blue.get("old") != before)
    assert (blue.get("new"), green.get("new"), green.get("old")) == (None, "1", None)


def test_a_restart_keeps_the_address_the_data_and_the_seal(cluster, client):
    store = cluster.add_redis("store")
    store.command("set", "key", "two words")
    address = store.address
    cluster.kill(store)
    with pytest.raises(SceneError, match="store: it is down"):
        store.get("key")
    assert cluster.add_container("newcomer").address != address

    cluster.restart(store)
    assert store.address == address
    assert client.run("redis-cli -h store get key").stdout == "two words\n"
    assert store.run("ip route show default").stdout == ""


def test_a_partition_is_silent_spares_the_rest_and_outlasts_a_restart(cluster, client):
    near, far = cluster.add_redis("near"), cluster.add_redis("far")
    cluster.partition(client, far)
    assert ask(client, "far", "ping") is None
    assert client.run("redis-cli -h near ping").stdout == near.run("redis-cli -h far ping").stdout == "PONG\n"
    assert far.run(f"ip neighbour del {client.address} dev eth0", check=False).status != 0

    cluster.restart(far)
    assert ask(client, "far", "ping") is None
    cluster.heal()
    assert client.run("redis-cli -h far ping").stdout == "PONG\n"
    faults = [event.text for event in cluster.timeline.events if event.kind == "fault"]
    assert faults[-2:] == ["partition client from far", "kill"]


def test_stopping_gives_programs_time_to_end(cluster):
    service = cluster.add_container("polite")
    service.spawn(service.program("polite.sh"), log="polite")
    cluster.wait_until("it listens for the signal", lambda: service.read("listening") is not None)
    cluster.stop(service)
    assert service.read("farewell") == b"goodbye\n"


def test_http_tells_a_refusal_from_a_timeout(cluster, client):
    site = cluster.add_container("site")
    site.put(b'{"answer": 42}', "page.json")
    site.spawn("python -m http.server 8000", log="site")
    site.wait_for_port(8000)
    assert client.http("http://site:8000/page.json", timeout=60).json() == {"answer": 42}
    assert client.http("http://site:8000/missing", timeout=60).status == 404
    refused = client.http("http://site:8001/", timeout=60)
    cluster.pause(site)
    frozen = client.http("http://site:8000/page.json", timeout=1)
    assert (refused.status, refused.timed_out, frozen.status, frozen.timed_out) == (None, False, None, True)
    cluster.kill(site)


def test_impossible_faults_are_refused_by_name(cluster, client):
    with pytest.raises(SceneError, match="client is not paused"):
        cluster.resume(client)
    with pytest.raises(SceneError, match="no container can be on both"):
        cluster.partition(client, [client])
