"""Makes a container play a virtual machine, which the stand-in switches on and off."""

from __future__ import annotations

import contextlib
import json
import os
import shlex
import shutil
import signal
import socket
import subprocess
import time
from pathlib import Path

POWER_PORT = 7000


def hand_variables_to_logins() -> None:
    """An ssh session inherits nothing from the container, not even what keeps Ray from calling out."""
    exports = [f"export {name}={shlex.quote(value)}\n" for name, value in os.environ.items() if name != "PWD"]
    Path("~/.bashrc").expanduser().write_text("".join(exports))


def start_sshd(public_key: str) -> subprocess.Popen[bytes]:
    """Returns once it listens."""
    keys = Path("~/.ssh/authorized_keys").expanduser()
    keys.parent.mkdir(mode=0o700, exist_ok=True)
    keys.write_text(public_key)
    Path("/run/sshd").mkdir(exist_ok=True)
    sshd = subprocess.Popen([shutil.which("sshd") or "/usr/sbin/sshd", "-D", "-e", "-o", "UsePAM=no"])
    while sshd.poll() is None:
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", 22)) == 0:
                return sshd
        time.sleep(0.05)
    raise OSError(f"sshd exited with {sshd.returncode}")


def end_logins() -> None:
    """Ends whatever was started over ssh, which is how Ray gets onto a machine."""
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if b"SSH_CONNECTION=" in (process / "environ").read_bytes():
                os.kill(int(process.name), signal.SIGKILL)


def main() -> None:
    hand_variables_to_logins()
    sshd = None
    with socket.create_server(("", POWER_PORT)) as switch:
        while True:
            line, _ = switch.accept()
            with line:
                order = json.loads(line.makefile().readline())
                if order["on"] and order["sshd"]:
                    sshd = start_sshd(order["public_key"])
                elif sshd:
                    sshd.kill()
                    sshd.wait()
                    sshd = None
                    end_logins()
                line.sendall(b"done\n")


if __name__ == "__main__":
    main()
