# /// script
# dependencies = ["ray==2.9.0"]
#
# [tool.ray-bisect]
# workers = 1
# head-cpus = 0
# env = { FROM_FILE = "é" }
# ///
"""Checks its own surroundings from the inside, and then leaves a line in a worker's log."""

import os
import subprocess
import sys
from pathlib import Path

import ray
import redis
from beside import variables

ray.init(address="auto", log_to_driver=False)

nodes = sorted((node["Resources"].get("CPU", 0), node["Resources"]["disk"]) for node in ray.nodes())
assert nodes == [(0, 2), (3, 2)], nodes
assert ray.get(ray.remote(variables).remote()) == variables() == ["é", "a b=c", None]
assert subprocess.call(["pgrep", "-f", "--", "--min_worker_port=1500[0]"]) == 0
assert redis.Redis(*os.environ["RAY_REDIS_ADDRESS"].split(":")).dbsize() > 0

assert not os.access(Path(ray.__file__).parent, os.W_OK)
assert not Path("/var/run/docker.sock").exists()
assert not subprocess.check_output(["ip", "route", "show", "default"])
Path("beside.py").write_text(Path("beside.py").read_text() + "# changed in the node\n")


@ray.remote(runtime_env={"pip": {"packages": ["tomli==2.0.1"], "pip_check": False}})
def in_a_pip_environment():
    import iniconfig
    import tomli

    print("left by", os.uname().nodename, iniconfig.__name__, tomli.__version__, flush=True)
    return sys.prefix


assert "runtime_resources" in ray.get(in_a_pip_environment.remote())
print("every check passed")
