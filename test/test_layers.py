"""The package's structure: layers, no cycles, unique class names, and lazy heavy libraries."""

import ast
import subprocess
import sys
from collections import defaultdict
from functools import cache
from graphlib import TopologicalSorter

import pytest
from lab import ROOT

from sysid_ros._aliases import MOVED

# A package imports only from its own line and those below.
LAYERS = [
    {'__init__', '__main__'},
    {'cli'},
    {'launching'},
    {'processes'},
    {'nodes'},
    {'workflows'},
    {'doctor'},
    {'report'},
    {'export', 'store'},
    {'experiment', 'monitoring'},
    {'control'},
    {'safety', 'sim'},
    {'motion'},
    {'logs', 'sensors'},
    {'identify'},
    {'data'},
    {'settings'},
    {'effects'},
    {'bases'},
    {'messages'},
    {'errors', 'verdict', 'text', 'documents', 'progress', 'resources', '_aliases'},
]
DEPTH = {name: depth for depth, names in enumerate(LAYERS) for name in names}


@cache
def modules():
    """Return the import statements and classes in each of our files, by its dotted name."""
    kinds = ast.Import | ast.ImportFrom | ast.ClassDef
    found = {}
    for path in sorted((ROOT / 'sysid_ros').rglob('*.py')):
        name = '.'.join(path.relative_to(ROOT).with_suffix('').parts).removesuffix('.__init__')
        found[name] = [n for n in statements(ast.parse(path.read_text())) if isinstance(n, kinds)]
    return found


def statements(node):
    """Yield the statements at any depth. It is faster than `ast.walk`, which visits every name."""
    for block in ('body', 'orelse', 'finalbody', 'handlers', 'cases'):
        for child in getattr(node, block, ()):
            yield child
            yield from statements(child)


def imports():
    """Yield each module with a dotted name that it imports, also within a function."""
    for module, nodes in modules().items():
        for node in nodes:
            if isinstance(node, ast.Import):
                yield from ((module, alias.name) for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                assert not node.level, f'{module} has a relative import'
                yield from ((module, f'{node.module}.{alias.name}') for alias in node.names)


def dependencies():
    """Return the files of ours that each file imports."""
    graph = defaultdict(set)
    for module, name in imports():
        if name.startswith('sysid_ros.') and name != 'sysid_ros.__version__':
            graph[module].add(name if name in modules() else name.rpartition('.')[0])
    return graph


def layer(module):
    return (*module.split('.'), '__init__')[1]


def test_imports_point_down():
    pairs = [(module, other) for module, others in dependencies().items() for other in others]
    assert [pair for pair in pairs if DEPTH[layer(pair[1])] < DEPTH[layer(pair[0])]] == []


def test_the_files_form_no_import_cycle():
    TopologicalSorter(dependencies()).prepare()  # raises a CycleError that lists one


def test_no_two_classes_share_a_name():
    homes = defaultdict(list)
    for module, nodes in modules().items():
        for node in nodes:
            if isinstance(node, ast.ClassDef):
                homes[node.name].append(module)
    doubles = {name: where for name, where in homes.items() if len(where) > 1}
    assert doubles == {}


def test_our_own_code_uses_no_alias():
    aliases = {f'sysid_ros.{module}.{name}' for module, names in MOVED.items() for name in names}
    assert [pair for pair in imports() if pair[1] in aliases] == []
    assert set().union(*dependencies().values()) <= modules().keys()


def test_only_the_nodes_import_ros():
    users = {layer(m) for m, name in imports() if name.startswith('rclpy') or '.msg.' in name}
    assert users == {'nodes'}


@pytest.mark.parametrize(
    ('code', 'absent'),
    [
        ('import sysid_ros; sysid_ros.fit, sysid_ros.read_log, sysid_ros.load', 'rclpy matplotlib'),
        ('from sysid_ros.cli.main import main; main([])', 'rclpy scipy numpy'),
        ('import sysid_ros.processes', 'rclpy scipy'),
        ('import sysid_ros.messages, sysid_ros.logs.rotation', 'rclpy numpy'),
        ('import sysid_ros.safety.geofence, sysid_ros.safety.response_guards', 'scipy numpy'),
    ],
)
def test_heavy_libraries_stay_unloaded(code, absent):
    check = f'{code}; import sys; sys.exit(sorted({set(absent.split())} & set(sys.modules)) or 0)'
    done = subprocess.run([sys.executable, '-c', check], cwd=ROOT, capture_output=True, check=False)
    assert done.returncode == 0, done.stderr


def test_every_public_name_resolves():
    import sysid_ros

    assert all(getattr(sysid_ros, name) for name in sysid_ros.__all__)
    assert not hasattr(sysid_ros, 'nothing')
