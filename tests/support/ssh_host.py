"""A real sshd in front of an engine. It runs in a container with no network, and ssh reaches it by exec."""

import contextlib
import shutil
import subprocess

import docker


@contextlib.contextmanager
def ssh_host(image, engine_url, folder):
    """Yields a folder for the PATH, whose `ssh` knows the host as `Lab`."""
    subprocess.run(["ssh-keygen", "-q", "-N", "", "-t", "ed25519", "-f", folder / "key"], check=True)
    binds = [
        f"{folder}/key.pub:/root/.ssh/authorized_keys:ro",
        f"{shutil.which('docker')}:/usr/bin/docker:ro",
        f"{engine_url.removeprefix('unix://')}:/var/run/docker.sock",
    ]
    server = docker.from_env().containers.run(
        image, volumes=binds, network_mode="none", init=True, detach=True
    )
    try:
        (folder / "config").write_text(
            f"Host Lab\nProxyCommand docker exec -i {server.id} /usr/sbin/sshd -i\n"
            f"IdentityFile {folder}/key\nStrictHostKeyChecking no\nUserKnownHostsFile /dev/null\n"
            "Host *\nProxyCommand false\n"
        )
        (folder / "ssh").write_text(f'#!/bin/sh\nexec {shutil.which("ssh")} -F {folder}/config "$@"\n')
        (folder / "ssh").chmod(0o755)
        yield folder
    finally:
        server.remove(force=True)
