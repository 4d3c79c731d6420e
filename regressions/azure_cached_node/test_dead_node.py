import pytest

from ray_bisect.toolkit import known

from .launch import Launch

FAILED_RETURNS = 5


@pytest.fixture(scope="module")
def ending(cluster, trigger):
    launch = Launch(cluster, cache_stopped_nodes=trigger, boots=False, error="AllocationFailed")
    return launch.follow(
        "the launcher keeps going back to the dead machine",
        lambda journal: journal.failed_returns >= FAILED_RETURNS and not journal.made_another,
    )


@known(affects="all", needs=">=2.4", reported_on="2.9.3")
def test_dead_node_retried(ending):
    """The job waits for ever while the launcher keeps starting a machine that never boots."""
    journal = ending.journal
    assert ending.job_ran, (
        f"the job still waits: the launcher went back to {journal.first} {journal.failed_returns} times, "
        "saw it fail each time, and never made another"
    )
