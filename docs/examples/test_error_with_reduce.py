"""An error that says how to pickle itself should still pickle after Ray has wrapped it."""

import pickle

from ray import cloudpickle
from ray.exceptions import RayTaskError


class OutOfStock(Exception):
    def __init__(self, item, wanted):
        self.item, self.wanted = item, wanted

    def __reduce__(self):
        return type(self), (self.item, self.wanted)


def test_a_wrapped_error_survives_pickling():
    wrapped = RayTaskError("order", "no traceback", OutOfStock("tea", 3)).as_instanceof_cause()
    assert pickle.loads(cloudpickle.dumps(wrapped)).item == "tea"
