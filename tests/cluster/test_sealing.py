import json

import pytest
from clusters import empty_cluster
from docker.errors import NotFound

from ray_bisect.model.errors import DeadlineError, SceneError

pytestmark = pytest.mark.engine


def test_a_removed_cluster_leaves_no_container_network_or_scratch_volume():
    with empty_cluster("2.1") as cluster:
        node, api = cluster.add_node("one"), cluster.sandbox.engine.api
        (scratch,) = [mount["Name"] for mount in api.inspect_container(node.id)["Mounts"] if mount["RW"]]

    for inspect, name in [
        (api.inspect_container, node.id),
        (api.inspect_network, cluster.sandbox.name),
        (api.inspect_volume, scratch),
    ]:
        with pytest.raises(NotFound):
            inspect(name)


@pytest.fixture(scope="module")
def pair(tmp_path_factory):
    settings = tmp_path_factory.mktemp("docker")
    (settings / "config.json").write_text(
        json.dumps({"proxies": {"default": {"httpProxy": "http://me:hunter2@localhost:9"}}})
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("DOCKER_CONFIG", str(settings))
        patch.setenv("HOST_SECRET", "hunter2")
        with empty_cluster("2.1") as cluster:
            yield cluster.add_node("one"), cluster.add_node("two")


def test_a_node_has_no_route_out_and_cannot_add_one(pair):
    one, two = pair
    (route,) = one.run("ip route").stdout.splitlines()
    assert route.startswith(one.address.rpartition(".")[0] + ".0/")

    # This asks the routing table about a documentation address, and sends nothing.
    assert "unreachable" in one.run("ip route get 192.0.2.1", check=False).output
    assert "not permitted" in one.run(f"ip route add default via {two.address}", check=False).output


def test_the_engine_forwards_no_names_and_publishes_no_ports(pair):
    one, two = pair
    api = one.sandbox.engine.api
    settings, network = api.inspect_container(one.id)["HostConfig"], api.inspect_network(one.sandbox.network)

    assert one.run("getent hosts two").stdout.split()[0] == two.address
    assert settings["Dns"] == ["127.0.0.1"]
    assert not settings["PortBindings"]
    assert network["Internal"]
    assert not network["EnableIPv6"]
    assert network["Options"]["com.docker.network.bridge.inhibit_ipv4"] == "true"


def test_nothing_of_the_host_reaches_a_node_and_its_environment_is_read_only(pair):
    one, _ = pair
    assert "hunter2" not in one.run("env").stdout
    assert one.read("/root/ray_bootstrap_config.yaml") == b"{}\n"
    assert "Read-only" in one.run('touch "$(dirname "$(command -v ray)")/x"', check=False).output


def test_commands_may_open_as_many_files_on_every_engine(pair):
    soft, hard = map(int, pair[0].run("ulimit -Sn; ulimit -Hn").stdout.split())
    assert soft == min(hard, 65536)


def test_a_late_command_is_killed_and_a_failed_one_is_an_error(pair):
    one, _ = pair
    with pytest.raises(DeadlineError, match=r"(?s)did not end in 2 s.*begun"):
        one.run("echo begun; sleep 601", timeout=2)
    assert one.run(["pgrep", "-x", "sleep", "-a"]).stdout.count("601") == 0
    with pytest.raises(SceneError, match=r"(?s)exited with 3.*why"):
        one.run("echo why >&2; exit 3")
    assert one.run("kill -9 $$", check=False).status == 137


def test_endless_output_is_capped(pair):
    done = pair[0].run("echo first; yes | head -c 5000000; echo last")

    assert len(done.stdout) < 1_100_000
    assert done.stdout.startswith("first")
    assert done.stdout.endswith("last\n")


def test_files_go_in_and_come_out(pair, tmp_path):
    one, two = pair
    (tmp_path / "thé vert.txt").write_bytes(b"\xff\x00")
    one.put(tmp_path, "copied")

    assert one.read("copied/thé vert.txt") == b"\xff\x00"
    assert two.read("copied/thé vert.txt") is None
