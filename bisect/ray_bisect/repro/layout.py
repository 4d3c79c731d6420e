"""Where a repro's things are inside a node."""

from ray_bisect.cluster.container import PROGRAMS_FOLDER
from ray_bisect.cluster.sandbox import WORK_FOLDER

FOLDER = WORK_FOLDER
"""The copy of the user's files. Ray starts here too, as it would on the user's own machine."""
AWAITING_RUNNER = f"{PROGRAMS_FOLDER}/run_awaiting.py"
