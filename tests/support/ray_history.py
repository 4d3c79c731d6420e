"""A git history in the shape of Ray's, and a store of its commits' wheels on loopback."""

import contextlib
import functools
import subprocess
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

from ray_bisect.releases.wheels import DEVELOPMENT_VERSION, wheel_name


class RayHistory:
    """Each release leaves master on a branch, where its version is set and one fix is picked."""

    def __init__(self, folder, old, new, *, on_master=6):
        self.folder, self.store = folder / "ray", folder / "wheels"
        (self.folder / "python" / "ray").mkdir(parents=True)
        self.ids, self._places = {}, {}
        self._git("init", "--initial-branch=master")
        self._commit("fork of the old", "master", DEVELOPMENT_VERSION)
        self._release(old, "old")
        for number in range(1, on_master + 1):
            self._commit(f"master {number}", "master", DEVELOPMENT_VERSION)
        self._release(new, "new")
        self._commit("later", "master", DEVELOPMENT_VERSION)

    def _release(self, version, name):
        self._git("switch", "--create", branch := f"releases/{version}")
        for subject in (f"{name} version", f"{name} pick", f"{name} tag"):
            self._commit(subject, branch, version)
        self._git("tag", "--annotate", "--message=release", f"ray-{version}")
        self._git("switch", "master")

    def _commit(self, subject, branch, version):
        (self.folder / "python" / "ray" / "_version.py").write_text(f'version = "{version}"\n')
        self._git("add", ".")
        self._git("commit", "--allow-empty", f"--message={subject}")
        self.ids[subject] = self._git("rev-parse", "HEAD")
        self._places[subject] = branch, version

    def _git(self, *arguments):
        settings = ("user.name=test", "user.email=test@example.invalid", "commit.gpgsign=false")
        command = ["git", *(word for each in settings for word in ("-c", each)), *arguments]
        return subprocess.run(
            command, cwd=self.folder, check=True, capture_output=True, text=True
        ).stdout.strip()

    def wheel_of(self, subject, architecture):
        """Where Ray's store would have it."""
        branch, version = self._places[subject]
        path = self.store / branch / self.ids[subject] / wheel_name(version, "3.10", architecture)
        path.parent.mkdir(parents=True, exist_ok=True)
        return path


@contextlib.contextmanager
def serving(folder):
    with ThreadingHTTPServer(
        ("127.0.0.1", 0), functools.partial(SimpleHTTPRequestHandler, directory=folder)
    ) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
