import pytest

from ray_bisect.toolkit import SceneError, known

from .launch import Launch

IDLE_ROUNDS = 4
"""An autoscaler that means to set a machine up begins within two rounds of seeing it."""


def holds_on_to_first_machine(journal):
    return journal.left_idle_after_return and journal.quiet_rounds >= IDLE_ROUNDS and not journal.made_another


@pytest.fixture(scope="module")
def ending(cluster, trigger):
    launch = Launch(cluster, cache_stopped_nodes=trigger, sshd_on_first_boot=False)
    ending = launch.follow("the launcher holds on to the broken machine", holds_on_to_first_machine)
    if ending.journal.made_another_too_soon:
        raise SceneError("The launcher made a second machine before it gave up the first.")
    if not ending.job_ran:
        launch.log_in_by_hand()
        ending = launch.follow("it still waits though ssh by hand works", holds_on_to_first_machine)
    return ending


@known(affects="<2.50", needs=">=2.4", reported_on="2.9.3")
def test_broken_node_retried(ending):
    """The job waits for ever on a restarted machine that had no sshd on its first boot."""
    journal = ending.journal
    assert ending.job_ran, (
        f"the job still waits: the launcher gave up {journal.first}, went back to it, and for "
        f"{journal.quiet_rounds} rounds has neither set it up nor made another, though ssh by hand works"
    )
