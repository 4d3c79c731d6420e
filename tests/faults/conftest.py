import pytest


@pytest.fixture
def release(shop):
    """A stand-in release on which the quick scene is `present`."""
    return shop.ray().ray
