import re

import pytest

from ray_bisect.toolkit import known

from .launch import Launch

CRASHES = 3
LISTING_CRASH = re.compile(r"in non_terminated_nodes\n(?: .*\n)+(ValueError: .*)")


def listing_crashes(head):
    log = head.run(["cat", "/tmp/ray/session_latest/logs/monitor.log"], quiet=True)
    return LISTING_CRASH.findall(log.stdout)


@pytest.fixture(scope="module")
def crashes(cluster, trigger):
    """The crashes that kept the job from a working machine: none if it ran."""
    # The machine works. Azure only stopped waiting for it, and in the control does not say why.
    launch = Launch(
        cluster, cache_stopped_nodes=True, error="OSProvisioningTimedOut", error_in_status=trigger
    )
    ending = launch.follow(
        "every listing crashes",
        lambda journal: (
            journal.events and not journal.began_set_up and len(listing_crashes(launch.head)) >= CRASHES
        ),
    )
    return [] if ending.job_ran else listing_crashes(launch.head)


@known(affects="<2.11", reported_on="2.9.3")
def test_status_crashes_listing(crashes):
    """A provisioning status with an error code crashes every listing of the machines, so the job waits."""
    assert not crashes, (
        f"the job still waits, and its machine is never set up: listing the machines has crashed "
        f"{len(crashes)} times with {crashes[-1]}"
    )
