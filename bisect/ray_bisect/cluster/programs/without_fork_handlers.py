"""Usage: without_fork_handlers.py SCRIPT ARGUMENT... Runs a Python script with gRPC's fork handlers off.

What the script starts does not inherit the setting, so Ray's daemons and workers behave as they always do.
"""

import os
import runpy
import shutil
import sys

SWITCH = "GRPC_ENABLE_FORK_SUPPORT"

if SWITCH not in os.environ:
    os.environ[SWITCH] = "0"
    import grpc

    # gRPC reads the switch when its first channel opens. This one is never connected.
    first_channel = grpc.insecure_channel("127.0.0.1:9")
    del os.environ[SWITCH]

sys.argv = [shutil.which(sys.argv[1]) or sys.argv[1], *sys.argv[2:]]
runpy.run_path(sys.argv[0], run_name="__main__")
