from loopback_index import loopback_index, no_index_settings  # noqa: F401
