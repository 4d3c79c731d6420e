"""Leaves on the head what `ray up` would. Usage: prepare_head.py CLUSTER_FILE CACHE_STOPPED_NODES"""

import shutil
import subprocess
import sys
from pathlib import Path

import yaml
from ray.autoscaler._private.util import prepare_config

HERE = Path(__file__).parent


def main(destination: Path, cache_stopped_nodes: bool) -> None:
    config = yaml.safe_load((HERE / "cluster.yaml").read_text())
    config["provider"]["cache_stopped_nodes"] = cache_stopped_nodes

    key = config["auth"]["ssh_private_key"]
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key], check=True)
    for node_type in config["available_node_types"].values():
        node_type["node_config"]["azure_arm_parameters"]["publicKey"] = Path(key + ".pub").read_text()

    Path(shutil.copy(HERE / "az.sh", "/usr/bin/az")).chmod(0o755)
    destination.write_text(yaml.safe_dump(prepare_config(config)))


if __name__ == "__main__":
    main(Path(sys.argv[1]), cache_stopped_nodes=sys.argv[2] == "True")
