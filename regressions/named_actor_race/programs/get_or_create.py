"""The driver: asks again and again for a named actor, to be created if it is not there."""

from __future__ import annotations

import json
import sys

import ray

ROUNDS = 20


@ray.remote(num_cpus=0)
class Directory:
    pass


def main(let_go: bool) -> None:
    ray.init(num_cpus=1, object_store_memory=100 << 20, include_dashboard=False)
    wanted = Directory.options(name="directory", get_if_exists=True, max_restarts=-1)
    held = []
    for number in range(1, ROUNDS + 1):
        try:
            held.append(wanted.remote())
        except ValueError as error:
            if "Failed to look up actor" not in str(error):
                raise
            print(json.dumps({"failed_in_round": number, "error": str(error).partition(". ")[0]}))
            return
        if let_go:
            held.clear()
    print(json.dumps({"failed_in_round": None, "error": None}))


if __name__ == "__main__":
    main(let_go=sys.argv[1] == "True")
