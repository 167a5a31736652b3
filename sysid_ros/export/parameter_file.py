"""A user's ROS parameter file, changed in place so that its comments and layout stay."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

import yaml

from sysid_ros.documents import parse_yaml
from sysid_ros.errors import InputError
from sysid_ros.export.text import Value, quoted, to_yaml

_SECTION = 'ros__parameters'
Route = tuple[str, ...]  # the keys that lead to a node's parameters


class ParameterFile:
    """The text of a parameter file, and the parameters of its nodes by their dotted names."""

    def __init__(self, text: str, origin: str) -> None:
        self.text, self._origin = text, origin
        parse_yaml(text, origin)  # for its limits and its messages
        self._sections = dict(_sections(yaml.compose(text, yaml.SafeLoader), ()))
        if not self._sections:
            raise InputError(
                f'{origin} is not a ROS parameter file: it has no node with {_SECTION}. Give the '
                'file that your launch file loads.'
            )
        self.nodes = {
            route: {key: self._value(node) for key, node in self._leaves(section, '')}
            for route, section in self._sections.items()
        }

    def wildcards(self, route: Route) -> list[Route]:
        """Return the other sections, such as `/**`, that also apply to a node, in their order."""
        return [other for other in self.nodes if other != route and _matches(other, route)]

    def inherited(self, route: Route) -> dict[str, Any]:
        """Return the values that wildcard sections give a node."""
        return {k: v for other in self.wildcards(route) for k, v in self.nodes[other].items()}

    def overruled(self, route: Route) -> set[str]:
        """Return the keys of a node that a later wildcard sets. In rclcpp, the last one wins."""
        order = list(self.nodes)
        later = (
            other for other in self.wildcards(route) if order.index(other) > order.index(route)
        )
        return {key for other in later for key in self.nodes[other]}

    def in_force(self, route: Route) -> dict[str, Any]:
        """Return the values that a node gets, from its own section and from the wildcards."""
        overruled = self.overruled(route)
        own = {key: value for key, value in self.nodes[route].items() if key not in overruled}
        return self.inherited(route) | own

    def changed(self, route: Route, key: str, value: Value) -> 'ParameterFile':
        """Return the file with one parameter set, once it is sure that nothing else has moved."""
        if repr(self.nodes[route].get(key)) == repr(value):
            return self
        old = dict(self._leaves(self._sections[route], '')).get(key)
        text = self._replace(old, value) if old else self._insert(self._sections[route], key, value)
        expected = {**self.nodes, route: {**self.nodes[route], key: value}}
        try:
            after = ParameterFile(text, self._origin)
            if _canonical(after.nodes) == _canonical(expected):
                return after
        except InputError:
            pass
        raise InputError(
            f'In {self._origin}, {key} cannot be set to {to_yaml(value)} without changing other '
            'entries. Write it as a plain `name: value`, with no anchor or alias, and merge again.'
        )

    def _leaves(self, mapping: yaml.Node, prefix: str) -> Iterator[tuple[str, yaml.Node]]:
        """Yield the values in the order in which they override each other."""
        for key, node in sorted(mapping.value, key=lambda entry: entry[0].value != '<<'):
            if key.value == '<<':
                for source in node.value[::-1] if isinstance(node, yaml.SequenceNode) else [node]:
                    yield from self._leaves(source, prefix)
            elif isinstance(node, yaml.MappingNode):
                yield from self._leaves(node, f'{prefix}{key.value}.')
            else:
                yield f'{prefix}{key.value}', node

    def _value(self, node: yaml.Node) -> Any:
        """Return a value as ROS reads it, which differs from YAML in its numbers and switches."""
        if isinstance(node, yaml.SequenceNode):
            return [self._value(item) for item in node.value]
        if not isinstance(node, yaml.ScalarNode):
            return None
        word = node.value.lower()
        if node.style:
            return node.value
        if word in ('true', 'yes', 'on', 'y', 'false', 'no', 'off', 'n'):
            return word in ('true', 'yes', 'on', 'y')
        if re.fullmatch(r'[-+]?(0|[1-9]\d{0,17})', word):
            return int(word)
        try:
            return float(re.sub(r'\.(inf|nan)', r'\1', word))
        except ValueError:
            return node.value

    def _replace(self, node: yaml.Node, value: Value) -> str:
        pairs = [(node, value)]
        text = self.text
        if isinstance(node, yaml.SequenceNode) and isinstance(value, list) and node.value:
            pairs, last = list(zip(node.value, value, strict=False)), node.value[-1]
            at, lead = last.end_mark.index, ', '
            if not node.flow_style:  # a new line like the last, after any comment on that
                at += len(re.split('[\r\n]', text[at:], maxsplit=1)[0])
                lead = re.findall(r'\r?\n.*\Z', text[: last.start_mark.index])[0]
            text = text[:at] + ''.join(lead + to_yaml(v) for v in value[len(pairs) :]) + text[at:]
        for old, new in reversed(pairs):
            if repr(self._value(old)) != repr(new):
                text = text[: old.start_mark.index] + to_yaml(new) + text[old.end_mark.index :]
        return text

    def _insert(self, mapping: yaml.MappingNode, key: str, value: Value) -> str:
        """Add an entry to the deepest mapping on its way, after a related one if there is one."""
        for name, node in mapping.value:
            if isinstance(node, yaml.MappingNode) and key.startswith(f'{name.value}.'):
                return self._insert(node, key[len(name.value) + 1 :], value)
        entry = f'{key if re.fullmatch(r"[A-Za-z_][A-Za-z0-9_.]*", key) else quoted(key)}: '
        entry += to_yaml(value)
        if mapping.flow_style:
            at = self.text.index('{', mapping.start_mark.index) + 1
            return self.text[:at] + entry + (', ' if mapping.value else '') + self.text[at:]
        stem, start = key.rpartition('.')[0], mapping.value[0][0].start_mark
        # Only an entry on one line has an end that is easy to find.
        lines = [(k, v) for k, v in mapping.value if k.start_mark.line == v.end_mark.line]
        related = [v for k, v in lines if k.value.rpartition('.')[0] == stem]
        newline = '\r\n' if '\r\n' in self.text else '\n'
        indent, first = ' ' * int(start.column), int(start.index)
        if not lines:
            return self.text[:first] + entry + newline + indent + self.text[first:]
        at = int((related or [lines[-1][1]])[-1].end_mark.index)
        at += len(re.split('[\r\n]', self.text[at:], maxsplit=1)[0])
        return self.text[:at] + newline + indent + entry + self.text[at:]


def node_name(route: Route) -> str:
    """Return the full name of a node, or its pattern."""
    return '/' + '/'.join(key.strip('/') for key in route)


def _matches(wildcard: Route, route: Route) -> bool:
    parts = node_name(wildcard).split('/')[1:]
    pattern = ''.join(
        {'**': '(/[^/]+)*', '*': '/[^/]+'}.get(part) or '/' + re.escape(part) for part in parts
    )
    return parts.count('**') < 4 and bool(re.fullmatch(pattern, node_name(route)))


def _sections(node: yaml.Node | None, route: Route) -> Iterator[tuple[Route, yaml.MappingNode]]:
    if isinstance(node, yaml.MappingNode):
        for key, inner in node.value:
            if key.value != _SECTION:
                yield from _sections(inner, (*route, key.value))
            elif route and isinstance(inner, yaml.MappingNode):
                yield route, inner


def _canonical(nodes: Mapping[Route, Mapping[str, Any]]) -> dict[tuple[Route, str], str]:
    """Return values in a form in which NaN equals itself, and 1 differs from 1.0."""
    return {(route, key): repr(v) for route, values in nodes.items() for key, v in values.items()}
