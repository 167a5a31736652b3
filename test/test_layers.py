"""Imports point down the list of layers, and heavy libraries load only where they are needed."""

import ast
import subprocess
import sys

import pytest
from lab import ROOT

LAYERS = [
    {'__init__', '__main__'},
    {'cli', 'launching'},
    {'processes'},
    {'nodes'},
    {'workflows'},
    {'report', 'export'},
    {'logs', 'store'},
    {'experiment', 'monitoring'},
    {'control'},
    {'safety', 'sim'},
    {'motion'},
    {'identify'},
    {'data'},
    {'settings', 'documents', 'resources'},
    {'errors', 'verdict', 'bases', 'effects', 'progress', 'text', 'messages', '_aliases'},
]
DEPTH = {name: depth for depth, names in enumerate(LAYERS) for name in names}


def imports():
    for path in sorted((ROOT / 'sysid_ros').rglob('*.py')):
        owner = path.relative_to(ROOT / 'sysid_ros').parts[0].removesuffix('.py')
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import):
                yield from ((owner, alias.name) for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                assert not node.level, f'{path} has a relative import'
                yield from ((owner, f'{node.module}.{alias.name}') for alias in node.names)


def test_imports_point_down():
    ours = [(o, name.split('.')[1]) for o, name in imports() if name.startswith('sysid_ros.')]
    assert {(o, t) for o, t in ours if t != '__version__' and DEPTH[t] < DEPTH[o]} == set()


def test_only_the_nodes_import_ros():
    users = {o for o, name in imports() if name.startswith('rclpy') or '.msg.' in name}
    assert users == {'nodes'}


@pytest.mark.parametrize(
    ('code', 'absent'),
    [
        ('import sysid_ros; sysid_ros.fit, sysid_ros.read_log, sysid_ros.load', 'rclpy matplotlib'),
        ('from sysid_ros.cli.main import main; main([])', 'rclpy scipy numpy'),
        ('import sysid_ros.processes', 'rclpy scipy'),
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
