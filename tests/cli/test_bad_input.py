import subprocess
import sys

import pytest
from commands import bisect
from docker.errors import DockerException

from ray_bisect.engine import Engine
from ray_bisect.model.errors import EngineError


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["worker-lake"], "Did you mean worker-leak?"),
        (["worker-leak::leak"], "It has: leak-after-job, cancel-leaves-child"),
        (["worker-leak", "--good", "2.15", "--bad", "2.3"], "The nearest are 2.12.0 and 2.20.0"),
        (["worker-leak", "--good", "v2.3.0", "--bad", "2.3"], "both 2.3.0"),
        (["worker-leak", "--good", "2.1", "--skip", "<2.2"], "which is an end"),
        (["worker-leak", "--confidence", "95"], "below 1"),
        (["worker-leak", "--budget", "lots"], "not a budget"),
        (["run", "worker-leak", "--ray", "banana"], "not a version"),
        (["run", "worker-leak", "--rya", "2.1"], "No such option"),
    ],
)
def test_bad_usage_gets_two_lines_at_most(tmp_path, arguments, words):
    done = bisect(tmp_path, *arguments)

    assert (done.status, done.stdout) == (2, "")
    assert words in done.stderr
    assert len(done.stderr.splitlines()) <= 2
    assert not (tmp_path / "bisect-results").exists()


def test_no_engine(tmp_path):
    done = bisect(tmp_path, "run", "worker-leak", DOCKER_HOST=f"unix://{tmp_path}/none")

    assert done.status == 4
    assert (
        done.stderr
        == f"Error: No Docker engine answers at unix://{tmp_path}/none. Start Docker, or set DOCKER_HOST.\n"
    )


def test_no_permission_on_the_socket():
    refusal = DockerException(f"Error while fetching server API version: {PermissionError(13, 'denied')!r}")
    with (
        pytest.raises(EngineError, match=r"No permission.*docker group"),
        Engine("unix:///x").doing("connect"),
    ):
        raise refusal


def test_help_imports_nothing_heavy():
    script = (
        "import sys; from ray_bisect.cli import bisect; "
        "bisect(['--help'], standalone_mode=False); print(*sys.modules)"
    )
    words = set(subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout.split())

    assert {"history", "click"} <= words
    assert not words & {"docker", "numpy", "pytest", "rich", "rattler"}
