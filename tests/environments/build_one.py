"""Builds one release in a process of its own. Usage: build_one.py VERSION [STEP_TO_HANG_AT]"""

import sys
import threading

from ray_bisect.engine import Engine
from ray_bisect.environments import EnvironmentStore
from ray_bisect.home import Home
from ray_bisect.model.environments import EnvironmentSpec
from ray_bisect.releases import load_catalog


def say(step):
    print(step, flush=True)
    if step in sys.argv[2:]:
        threading.Event().wait()


home = Home.locate()
store = EnvironmentStore(Engine(), home, load_catalog(home))
with store.use(EnvironmentSpec(sys.argv[1], "3.10"), on_progress=say) as environment:
    print(environment.contents.fingerprint)
