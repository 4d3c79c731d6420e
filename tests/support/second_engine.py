"""An engine of the test's own. Its network namespace keeps it away from the host's bridge and firewall."""

import contextlib
import json
import os
import shutil
import signal
import subprocess
import tempfile
import time
from pathlib import Path

from ray_bisect.engine import Engine
from ray_bisect.model.errors import EngineError


def can_start_an_engine():
    return os.geteuid() == 0 and all(map(shutil.which, ("dockerd", "unshare")))


class SecondEngine:
    def __init__(self, folder):
        self.folder = folder
        self.url = f"unix://{folder}/docker.sock"
        self._process = None

    def start(self):
        folder = self.folder
        # One network's worth of addresses, which a test can use up.
        pools = [{"base": "172.30.0.0/24", "size": 24}]
        (folder / "daemon.json").write_text(json.dumps({"default-address-pools": pools, "bridge": "none"}))
        command = [
            *("unshare", "--net", "--mount", "--propagation=private", "dockerd"),
            f"--host={self.url}",
            f"--config-file={folder}/daemon.json",
            f"--data-root={folder}/data",
            f"--exec-root={folder}/run",
            f"--pidfile={folder}/pid",
            f"--containerd-namespace={folder.name}",
            f"--containerd-plugins-namespace={folder.name}-plugins",
            f"--storage-driver={Engine().info['Driver']}",
            *("--iptables=false", "--shutdown-timeout=1"),
        ]
        with (folder / "log").open("ab") as log:
            self._process = subprocess.Popen(command, stdout=log, stderr=log, start_new_session=True)
        deadline = time.monotonic() + 120
        while self._process.poll() is None and time.monotonic() < deadline:
            with contextlib.suppress(EngineError):
                return Engine(self.url).info
            time.sleep(0.3)
        raise AssertionError(f"The second engine did not start:\n{(folder / 'log').read_text()[-3000:]}")

    @contextlib.contextmanager
    def hanging(self):
        self._process.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            self._process.send_signal(signal.SIGCONT)

    def stop(self):
        if self._process.poll() is None:
            self._process.terminate()
            self._process.wait(120)


@contextlib.contextmanager
def second_engine():
    # Not under pytest's folder: a socket's path must be short.
    engine = SecondEngine(Path(tempfile.mkdtemp(prefix="engine-")))
    try:
        engine.start()
        yield engine
    finally:
        engine.stop()
        shutil.rmtree(engine.folder, ignore_errors=True)
