"""A cluster on the stand-in for Azure, with a job that needs a worker."""

import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import trustme

from ray_bisect.toolkit import Node, SceneError

from .journal import Event, Journal

RESOURCE_MANAGER = "management.azure.com"
AUTHORITY = "/tmp/work/authority.pem"
CERTIFICATE = "/tmp/work/certificate.pem"
CLUSTER_FILE = "/root/ray_bootstrap_config.yaml"
PRIVATE_KEY = "/root/ray_bootstrap_key.pem"
PROGRESS = "/tmp/work/progress"
DEADLINE_SECONDS = 480

HEAD_NAME = "ray-report-head-0"
HEAD_TAGS = {
    "ray-cluster-name": "report",
    "ray-node-type": "head",
    "ray-user-node-type": "head",
    "ray-node-status": "up-to-date",
}
# The SDK and Ray would otherwise turn to the cloud's metadata address, for a token and to name the cloud.
STAND_IN_VARIABLES = {
    "MSI_ENDPOINT": f"https://{RESOURCE_MANAGER}/token",
    "HTTP_PROXY": f"http://{RESOURCE_MANAGER}:80",
    "REQUESTS_CA_BUNDLE": AUTHORITY,
}
# Ray pauses 5 s after a failed login, so this allows one. A working machine has sshd before it is listed.
HASTE = {"AUTOSCALER_NODE_START_WAIT_S": "4", "AUTOSCALER_UPDATE_INTERVAL_S": "1"}


@dataclass(frozen=True)
class Ending:
    job_ran: bool
    journal: Journal


class Launch:
    """`fault` holds the fields of programs/resource_group.py's Fault, and hits the first machine only."""

    def __init__(self, cluster, *, cache_stopped_nodes, **fault):
        self._cluster = cluster
        second_generation = cluster.launcher_autoscaler == 2
        # In a round, autoscaler v2 lists the machines once, and once more for the head and for the worker.
        self.journal = Journal(listings_per_round=3 if second_generation else 1)
        variables = {**STAND_IN_VARIABLES, **HASTE}
        if second_generation:
            variables |= {
                "RAY_enable_autoscaler_v2": "1",
                "RAY_CLOUD_INSTANCE_ID": HEAD_NAME,
                "RAY_NODE_TYPE_NAME": "head",
            }
        spec = Node(
            cpus=0, dashboard=False, variables=variables, start_args=[f"--autoscaling-config={CLUSTER_FILE}"]
        )
        self.head = cluster.add_node("head", spec)
        with ThreadPoolExecutor() as pool:
            prepared = pool.submit(
                self.head.run_program, "prepare_head.py", CLUSTER_FILE, cache_stopped_nodes
            )
            self._machines = list(pool.map(self._add_machine, ["machine-1", "machine-2"]))
            self._start_stand_in(fault)
            prepared.result()
        self.head.start_ray()
        self._job = self.head.spawn(self.head.program("job.py", PROGRESS), log="job")

    def _add_machine(self, name):
        machine = self._cluster.add_node(name, Node(variables=STAND_IN_VARIABLES))
        machine.spawn(machine.program("machine.py"), log="machine")
        return machine

    def _start_stand_in(self, fault):
        azure = self._cluster.add_container("azure", aliases=[RESOURCE_MANAGER])
        authority = trustme.CA()
        azure.put(authority.issue_cert(RESOURCE_MANAGER).private_key_and_cert_chain_pem.bytes(), CERTIFICATE)
        self.head.put(authority.cert_pem.bytes(), AUTHORITY)
        settings = {
            "fault": fault,
            "head": {"name": HEAD_NAME, "address": self.head.address, "tags": HEAD_TAGS},
            "addresses": [machine.address for machine in self._machines],
            "listings_per_round": self.journal.listings_per_round,
            "certificate": CERTIFICATE,
        }
        azure.spawn(azure.program("stand_in.py", json.dumps(settings)), log="stand-in")
        self._cluster.timeline.fault(f"the first machine will have the fault {json.dumps(fault)}", "azure")

    def follow(self, what, is_stuck):
        """Until the job has run, or still waits when `is_stuck(journal)`. Anything else is an error."""

        def ending():
            job = self._look()
            if job.startswith("ran on"):
                self._cluster.note(f"the job {job}")
                return Ending(True, self.journal)
            if job == "died":
                raise SceneError("The job's driver died. See commands/job.log of the head.")
            if self.journal.failed_on_working_machine:
                raise SceneError("Ray could not set up a working machine. See monitor.out of the head.")
            if job == "waits" and is_stuck(self.journal):
                return Ending(False, self.journal)
            return None

        return self._cluster.wait_until(f"the job has run, or {what}", ending, timeout=DEADLINE_SECONDS)

    def _look(self):
        """Brings the journal up to date, and returns the job's state."""
        known = len(self.journal.events)
        look = self.head.program("look.sh", f"http://{RESOURCE_MANAGER}/journal/{known}", self._job, PROGRESS)
        line, _, job = self.head.run(look, quiet=True).stdout.partition("\n")
        news = json.loads(line)
        events = tuple(Event(**event) for event in news["events"])
        for event in events[known:]:
            self._cluster.timeline.observation(str(event), "azure")
        if news["troubles"]:
            raise SceneError(f"The stand-in for Azure could not answer Ray. {news['troubles'][0]}")
        self.journal = Journal(events, news["listings"], self.journal.listings_per_round)
        return job.strip()

    def log_in_by_hand(self):
        """Raises a SceneError unless a machine takes the launcher's key."""
        ssh = ["ssh", "-i", PRIVATE_KEY, "-o", "StrictHostKeyChecking=no", "-o", "BatchMode=yes"]
        for machine in self._machines:
            if self.head.run([*ssh, machine.address, "uptime"], check=False).status == 0:
                return
        raise SceneError("No machine answers ssh, though one has booted with sshd.")
