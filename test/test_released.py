"""What a release offered still stands: its names, their arguments, and the commands' flags.

`samples/interface_1.json` describes commit 783a093. A later release adds a file of its own.
"""

import argparse
import dataclasses
import hashlib
import importlib
import inspect
import json
from functools import reduce
from pathlib import Path

import pytest

from sysid_ros._aliases import MOVED
from sysid_ros.cli.parser import build
from sysid_ros.settings import names_for

HERE = Path(__file__).parent
RELEASED = json.loads((HERE / 'samples' / 'interface_1.json').read_text())


def parameters(function):
    """Return each parameter as [name, kind, whether it is required]."""
    return [
        [one.name, one.kind.name, one.default is one.empty and 'VAR' not in one.kind.name]
        for one in inspect.signature(function).parameters.values()
    ]


def attributes(kind):
    fields = dataclasses.fields(kind) if dataclasses.is_dataclass(kind) else ()
    return {*dir(kind), *(field.name for field in fields)}


def flags():
    actions = build('sysid')._actions
    (commands,) = (one for one in actions if isinstance(one, argparse._SubParsersAction))
    return {
        name: sorted(parser._option_string_actions) for name, parser in commands.choices.items()
    }


def assert_takes_the_same_calls(function, released, label):
    now = parameters(function)
    in_order = [name for name, kind, _ in released if kind.startswith('POSITIONAL')]
    assert [name for name, kind, _ in now if kind.startswith('POSITIONAL')][
        : len(in_order)
    ] == in_order, label
    assert {name for name, *_ in released} <= {name for name, *_ in now}, label
    required_then, required = ({n for n, _, must in one if must} for one in (released, now))
    assert required <= required_then, label


@pytest.mark.parametrize('path', RELEASED['python'])
def test_a_released_name_takes_the_same_calls(path):
    module, name = path.split(':')
    if name == 'Client':
        pytest.importorskip('rclpy', reason='rclpy is not installed')
    found = reduce(getattr, name.split('.'), importlib.import_module(module))
    released = RELEASED['python'][path]
    if 'parameters' in released:
        assert_takes_the_same_calls(found, released['parameters'], path)
    assert set(released.get('attributes', ())) <= attributes(found)
    for method, taken in released.get('methods', {}).items():
        assert_takes_the_same_calls(getattr(found, method), taken, f'{path}.{method}')


@pytest.mark.parametrize('command', RELEASED['flags'])
def test_a_released_command_keeps_its_flags(command):
    assert set(RELEASED['flags'][command]) <= set(flags()[command])


@pytest.mark.parametrize('command', RELEASED['launch_arguments'])
def test_a_released_launch_file_keeps_its_arguments(command):
    assert (HERE.parent / 'launch' / f'{command}.launch.py').is_file()
    assert set(RELEASED['launch_arguments'][command]) <= set(names_for(command))


@pytest.mark.parametrize('path', RELEASED['samples'])
def test_a_sample_of_a_stored_format_is_as_it_was_released(path):
    """The tests beside each `samples` folder open its files."""
    assert hashlib.sha256((HERE / path).read_bytes()).hexdigest()[:16] == RELEASED['samples'][path]


@pytest.mark.parametrize('module', [f'sysid_ros.{module}' for module in MOVED])
def test_a_star_import_gives_the_released_names_that_have_moved(module):
    names = {}
    exec(f'from {module} import *', names)
    released = [path.split(':') for path in RELEASED['python']]
    assert {name for home, name in released if home == module} <= names.keys()
