"""A build backend that, like the setuptools of 2022, does not work on the tool's own Python."""

import shutil
import sys

WHEEL = "fussy-1.0-py3-none-any.whl"


def build_wheel(wheel_directory, config_settings=None, metadata_directory=None):
    assert sys.version_info[:2] == (3, 10)
    shutil.copy(WHEEL, wheel_directory)
    return WHEEL
