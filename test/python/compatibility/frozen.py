"""Finds the releases' samples, and compares today's JSON with what a release wrote."""

import itertools
from pathlib import Path

RELEASES = sorted(Path(__file__).with_name("releases").iterdir())
# The keys of these objects are data, such as the names of rules, and so are not promised.
_TABLES = ("rules", "seconds", "terms")


def outline(value):
    """The keys and types of a JSON value. A list has one item, with the keys that all have."""
    if isinstance(value, dict):
        return {k: {} if k in _TABLES and type(v) is dict else outline(v) for k, v in value.items()}
    if isinstance(value, list):
        items = [outline(item) for item in value]
        if items and all(isinstance(item, dict) for item in items):
            return [{key: kind for key, kind in items[0].items() if all(key in i for i in items)}]
        return items[:1]
    return {type(None): None, bool: "flag", str: "text"}.get(type(value), "number")


def lost(promised, value, path=""):
    """The paths of an outline that `value` lacks, or has with another type. Null is any type."""
    if promised is None or value is None:
        return []
    if isinstance(promised, dict) and isinstance(value, dict):
        kept = [lost(promised[k], value[k], f"{path}.{k}") for k in promised if k in value]
        return [f"{path}.{key}" for key in promised if key not in value] + [*itertools.chain(*kept)]
    if isinstance(promised, list) and isinstance(value, list):
        return [fault for kind in promised for v in value for fault in lost(kind, v, f"{path}[]")]
    return [] if promised == outline(value) else [path]
