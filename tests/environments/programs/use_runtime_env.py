import json
import sys

import ray


@ray.remote(runtime_env={"pip": ["python-slugify"]})
def look():
    from slugify import slugify

    return {"in_virtualenv": sys.prefix != sys.base_prefix, "slug": slugify("A b")}


ray.init(address="auto")
print(json.dumps(ray.get(look.remote())))
