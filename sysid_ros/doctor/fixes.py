"""Diffs of the user's files: a part of what an export would change, or single parameters."""

import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

from sysid_ros.doctor.case import Case
from sysid_ros.errors import InputError
from sysid_ros.export import EXPORTERS
from sysid_ros.export.interface import Request
from sysid_ros.export.merge_file import MergeFile
from sysid_ros.export.parameter_file import ParameterFile, Route
from sysid_ros.export.text import Value, unified_diff

Rule = Callable[[Mapping[str, Any]], Mapping[str, Value]]  # from a node's values to new ones


def by_export(case: Case, target: str, keys: str, rule: Rule = lambda _: {}) -> str:
    """Return the diff of the keys that match a pattern, as an export sets them, and of a rule."""
    diffs = []
    for file, before in case.files.parameters.items():
        after = ParameterFile(_exported(case, target, file), file.origin)
        values = {
            route: {k: v for k, v in after.nodes[route].items() if re.search(keys, k)}
            | {**rule(own)}
            for route, own in before.nodes.items()
        }
        diffs.append(_with_values(file, before, values))
    return ''.join(diffs)


def by_rule(case: Case, rule: Rule) -> str:
    """Return the diff that sets what a rule makes of each node's own parameters."""
    return ''.join(
        _with_values(file, before, {route: rule(own) for route, own in before.nodes.items()})
        for file, before in case.files.parameters.items()
    )


def of_description(case: Case) -> str:
    """Return the diff of the lidar's joint in a URDF or xacro file."""
    return ''.join(_diff(file, _exported(case, 'urdf', file)) for file in case.files.descriptions)


def _with_values(
    file: MergeFile, before: ParameterFile, values: Mapping[Route, Mapping[str, Value]]
) -> str:
    changed = before
    try:
        for route, own in values.items():
            for key in (key for key in own if key not in before.overruled(route)):
                changed = changed.changed(route, key, own[key])
    except InputError:  # a value has a YAML anchor
        return ''
    return _diff(file, changed.text)


def _exported(case: Case, target: str, file: MergeFile) -> str:
    exporter = next(one for one in EXPORTERS if one.name == target)
    with suppress(InputError):  # the file has no such node, or nothing can be exported
        request = Request(case.calibration, case.files.distro, file, lower_braking=True)
        return exporter.export(request).text
    return file.text


def _diff(file: MergeFile, text: str) -> str:
    return unified_diff(file.text, text, file.origin, file.origin, context=1)
