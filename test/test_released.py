"""What a release offered still stands: its names, their arguments, and the commands' flags.

`samples/interface_1.json` describes commit 783a093. A later release adds a file of its own.
"""

import argparse
import dataclasses
import importlib
import inspect
import json
from functools import reduce
from pathlib import Path

import pytest

from sysid_ros.cli.parser import build

RELEASED = json.loads((Path(__file__).parent / 'samples' / 'interface_1.json').read_text())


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
