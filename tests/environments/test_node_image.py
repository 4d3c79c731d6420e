"""The node image: from a registry, from the host's packages, or on a user's base."""

import os
import socket
import subprocess
import sys
import tarfile
import tempfile
import uuid
from pathlib import Path

import pytest

from ray_bisect.environments import node_image
from ray_bisect.environments.errand import Errand
from ray_bisect.environments.node_image import NO_PULL, ensure_node_image, inspect_image
from ray_bisect.model.errors import MachineryError, UsageError

pytestmark = pytest.mark.engine

NEEDED = "sh bash tar timeout setpriv ip ps pkill curl redis-server redis-cli ssh sshd ssh-keygen rsync"


@pytest.fixture
def image(docker_engine, own_home):
    return ensure_node_image(docker_engine, own_home, None, Errand())


@pytest.fixture
def remove_later(docker_engine):
    names = []
    yield names.append
    for name in reversed(names):
        if inspect_image(docker_engine, name):
            docker_engine.api.remove_image(name)


def run(engine, image, script):
    return engine.client.containers.run(
        image, ["sh", "-ec", script], network_mode="none", remove=True
    ).decode()


def derive(engine, image, script, changes=None):
    container = engine.client.containers.run(image, ["sh", "-ec", script], network_mode="none", detach=True)
    try:
        assert container.wait()["StatusCode"] == 0
        name = f"ray-bisect-test:{uuid.uuid4().hex}"
        container.commit(*name.split(":"), changes=changes)
    finally:
        container.remove(force=True)
    return name


def test_a_node_has_its_tools_and_takes_ssh_logins(docker_engine, image):
    script = f"""
        for command in {NEEDED}; do command -v $command >/dev/null; done
        ssh-keygen -q -N '' -t ed25519 -f ~/.ssh/id_ed25519
        cp ~/.ssh/id_ed25519.pub ~/.ssh/authorized_keys
        /usr/sbin/sshd
        ssh -q -o StrictHostKeyChecking=no -o ConnectionAttempts=10 127.0.0.1 'id -un; redis-server --version'
    """
    assert run(docker_engine, image, script).startswith("root\nRedis server")


def test_a_users_base_image_loses_its_entrypoint_and_user(docker_engine, own_home, image, remove_later):
    base = derive(docker_engine, image, "echo theirs > /mark", 'ENTRYPOINT ["false"]\nUSER nobody')
    remove_later(base)
    remove_later(built := ensure_node_image(docker_engine, own_home, base, Errand()))
    assert run(docker_engine, built, "cat /mark; id -u").split() == ["theirs", "0"]


def test_a_base_image_that_cannot_be_completed_is_refused(docker_engine, own_home, image, remove_later):
    remove_later(base := derive(docker_engine, image, "rm -f /usr/bin/rsync /usr/bin/apt-get"))
    with pytest.raises(UsageError, match="lacks rsync"):
        ensure_node_image(docker_engine, own_home, base, Errand())


def test_debians_image_is_the_base_when_the_engine_has_it(
    docker_engine, own_home, image, remove_later, monkeypatch
):
    remove_later(stand_in := derive(docker_engine, image, "echo slim > /mark"))
    monkeypatch.setattr(node_image, "DEBIAN", stand_in)
    monkeypatch.setattr(node_image, "REPOSITORY", f"ray-bisect-test-{uuid.uuid4().hex}")
    remove_later(built := ensure_node_image(docker_engine, own_home, None, Errand()))
    assert run(docker_engine, built, "cat /mark") == "slim\n"


def test_with_no_registry_and_no_apt_it_says_what_to_do(docker_engine, own_home, monkeypatch):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        monkeypatch.setattr(node_image, "DEBIAN", f"127.0.0.1:{closed.getsockname()[1]}/debian:slim")
        monkeypatch.setattr(node_image, "REPOSITORY", "ray-bisect-test-never-built")
        monkeypatch.setattr(node_image, "can_bootstrap", lambda: False)
        monkeypatch.delenv(NO_PULL)
        with pytest.raises(MachineryError, match=r"Cannot pull .*refused.*--base-image"):
            ensure_node_image(docker_engine, own_home, None, Errand())


@pytest.mark.skipif(not node_image.can_bootstrap(), reason="the host has no apt")
def test_the_bootstrap_needs_no_root():
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o777)  # noqa: PTH101
        subprocess.run(
            [sys.executable, Path(__file__).with_name("bootstrap_as_nobody.py"), folder], check=True
        )
        archive = Path(folder, "root.tar")
        assert archive.stat().st_uid != 0
        with tarfile.open(archive) as root:
            assert root.getmember("./usr/bin/rsync").uid == 0
