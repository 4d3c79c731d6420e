import os


def variables():
    return [os.environ.get(name) for name in ("FROM_FILE", "FROM_FLAG", "HOST_SECRET")]
