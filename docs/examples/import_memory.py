import resource

import ray  # noqa: F401

print("peak:", resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024, "MB")
