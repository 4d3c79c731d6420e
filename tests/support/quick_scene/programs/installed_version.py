import json
from importlib.metadata import version

print(json.dumps([int(part) for part in version("ray").split(".")[:2]]))
