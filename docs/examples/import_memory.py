import resource

import ray

print("peak:", resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024, "MB")
