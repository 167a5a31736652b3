"""Diffs of the user's files: a part of what an export would change, or single parameters."""

import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

from sysid_ros.doctor.case import Case, is_description
from sysid_ros.errors import InputError
from sysid_ros.export import EXPORTERS
from sysid_ros.export.interface import Request
from sysid_ros.export.merge_file import MergeFile
from sysid_ros.export.parameter_file import ParameterFile
from sysid_ros.export.text import Value, unified_diff

Rule = Callable[[Mapping[str, Any]], Mapping[str, Value]]  # from a node's values to new ones


def by_export(case: Case, target: str, keys: str, rule: Rule = lambda _: {}) -> str:
    """Return the diff of the keys that match a pattern, as an export sets them, and of a rule."""
    diffs = []
    for file, before in case.parameter_files.items():
        after = ParameterFile(_exported(case, target, file), file.origin) if target else before
        with suppress(InputError):  # a value has a YAML anchor
            changed = before
            for route, own in before.nodes.items():
                new = {k: value for k, value in after.nodes[route].items() if re.search(keys, k)}
                for key, value in {**new, **rule(own)}.items():
                    if key not in before.overruled(route):
                        changed = changed.changed(route, key, value)
            diffs.append(_diff(file, changed.text))
    return ''.join(diffs)


def by_rule(case: Case, rule: Rule) -> str:
    """Return the diff that sets what a rule makes of each node's own parameters."""
    return by_export(case, '', '(?!)', rule)


def of_description(case: Case) -> str:
    """Return the diff of the lidar's joint in a URDF or xacro file."""
    files = filter(is_description, case.files)
    return ''.join(_diff(file, _exported(case, 'urdf', file)) for file in files)


def _exported(case: Case, target: str, file: MergeFile) -> str:
    exporter = next(one for one in EXPORTERS if one.name == target)
    with suppress(InputError):  # the file has no such node, or nothing can be exported
        request = Request(case.calibration, case.distro, file, lower_braking=True)
        return exporter.export(request).text
    return file.text


def _diff(file: MergeFile, text: str) -> str:
    return unified_diff(file.text, text, file.origin, file.origin, context=1)
