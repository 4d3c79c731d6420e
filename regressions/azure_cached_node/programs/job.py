"""The user's job: one task, which needs a worker. Usage: job.py PROGRESS_FILE"""

import socket
import sys
from pathlib import Path

import ray


@ray.remote(num_cpus=1)
def where() -> str:
    return socket.gethostname()


def main(progress: Path) -> None:
    ray.init(address="auto")
    task = where.remote()
    progress.write_text("waits")
    progress.write_text(f"ran on {ray.get(task)}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
