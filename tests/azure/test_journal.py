"""Launchers that are stuck and launchers that are not, played against the stand-in."""

import pytest


@pytest.fixture
def given_up(azure_with):
    azure = azure_with(sshd_on_first_boot=False, listings_per_round=3)
    azure.finish(azure.deploy("a"))
    azure.tag("a0", "waiting-for-ssh")
    azure.tag("a0", "update-failed")
    azure.on_machine("POST", "a0/deallocate")
    return azure


def test_an_empty_journal_shows_nothing(azure_with):
    azure = azure_with()
    azure.list(times=9)
    assert (azure.journal.quiet_rounds, azure.journal.failed_returns) == (0, 0)
    assert not azure.journal.left_idle_after_return


def test_a_machine_is_idle_only_once_the_launcher_knows_that_it_is_back(given_up):
    begun = given_up.on_machine("POST", "a0/start")
    given_up.list(times=50)
    assert not given_up.journal.left_idle_after_return
    given_up.poll(begun)
    given_up.tag("a0", "uninitialized")
    given_up.list(times=8)
    assert given_up.journal.left_idle_after_return
    assert given_up.journal.quiet_rounds == 2
    assert not given_up.journal.made_another
    assert not given_up.journal.failed_on_working_machine


def test_a_slow_set_up_is_not_idleness_even_if_its_tag_is_overwritten(given_up):
    begun = given_up.on_machine("POST", "a0/start")
    given_up.tag("a0", "waiting-for-ssh")
    given_up.finish(begun)
    given_up.tag("a0", "uninitialized")
    given_up.list(times=500)
    assert not given_up.journal.left_idle_after_return


def test_a_failed_set_up_of_a_working_machine_is_told_from_the_fault(given_up):
    given_up.finish(given_up.on_machine("POST", "a0/start"))
    given_up.tag("a0", "waiting-for-ssh")
    given_up.tag("a0", "update-failed")
    assert given_up.journal.failed_on_working_machine


def test_a_replacement_comes_in_good_time_after_the_first_is_given_up(given_up):
    given_up.deploy("b")
    assert given_up.journal.made_another
    assert not given_up.journal.made_another_too_soon


def test_a_double_launch_is_noticed(azure_with):
    azure = azure_with(sshd_on_first_boot=False)
    azure.deploy("a")
    azure.deploy("b")
    assert azure.journal.made_another_too_soon
    azure.on_machine("DELETE", "a0")
    assert azure.journal.made_another_too_soon


def test_a_return_counts_once_and_only_when_the_launcher_has_seen_it_fail(azure_with):
    azure = azure_with(boots=False, error="AllocationFailed")
    azure.poll(azure.deploy("a"))
    begun = azure.on_machine("POST", "a0/start")
    assert azure.journal.failed_returns == 0
    azure.poll(begun)
    azure.poll(begun)
    assert azure.journal.failed_returns == 1
