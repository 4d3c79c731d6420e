import pytest

from ray_bisect.engine import Engine
from ray_bisect.model.errors import EngineError


def pytest_addoption(parser):
    parser.addoption("--without-engine", action="store_true", help="Skip the tests that need Docker.")


def pytest_runtest_setup(item):
    if not item.get_closest_marker("engine"):
        return
    if item.config.getoption("without_engine"):
        pytest.skip("--without-engine was given")
    try:
        assert Engine().architecture
    except EngineError as error:
        message = f"{error} This test needs real clusters; --without-engine skips such tests."
        raise pytest.fail.Exception(message, pytrace=False) from None
