from yaml_cache import cached_yaml  # noqa: F401
