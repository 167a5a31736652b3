"""Reads a node's settings from its ROS command line: parameters, parameter files and remaps."""

import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from typing import Any

import rclpy
from rclpy.parameter import Parameter

from sysid_ros.errors import InputError
from sysid_ros.nodes.common.remaps import Remap, apply_remaps
from sysid_ros.nodes.common.transport import configure_fast_dds
from sysid_ros.settings import SPECS, complete, gather, names_for
from sysid_ros.text import printable

_WITH_VALUE = ('-e', '--enclave', '--log-level', '--log-config-file', '--log-file-name')
_PARAMETER_FLAGS = ('-p', '--param', '--params-file')
_ELSEWHERE = '/_elsewhere/sysid'  # a namespace that only wildcards match

_Reader = Callable[[str, Sequence[tuple[str, str]]], dict[str, Any]]


@dataclass
class RosArguments:
    """A ROS command line, sorted by kind.

    Attributes:
        parameters: Each `-p` and `--params-file` with its value, in order.
        remaps: The remap rules, also those without `-r`, as ROS takes them.
        others: The words that concern logging and security, which every node of a run gets.
    """

    parameters: list[tuple[str, str]] = field(default_factory=list)
    remaps: list[Remap] = field(default_factory=list)
    others: list[str] = field(default_factory=list)


def split_arguments(argv: Sequence[str]) -> RosArguments:
    """Sort the words after a program's name. Refuse any that ROS would pass over in silence."""
    found, words, inside = RosArguments(), iter(argv), False
    for word in words:
        if word in ('--ros-args', '--'):
            inside = word == '--ros-args'
        elif inside and word in _PARAMETER_FLAGS:
            found.parameters.append((word, next(words, '')))
        elif inside and word in _WITH_VALUE:
            found.others += [word, next(words, '')]
        elif inside and word.startswith(('--enable-', '--disable-')):
            found.others.append(word)
        else:
            rule = next(words, word) if inside and word in ('-r', '--remap') else word
            source, _, target = rule.partition(':=')
            if not (source and target) or rule.startswith('-'):
                raise InputError(
                    f'{rule!r} is not understood. Give settings as --ros-args -p name:=value, '
                    'and remaps as --ros-args -r from:=to.'
                )
            found.remaps.append((source, target))
    return found


def read_settings(
    node: str, command: str, arguments: RosArguments, defaults: Mapping[str, Any]
) -> dict[str, Any]:
    """Return the gathered settings that the arguments give a node, with its remaps among them.

    A parameter file may name the node as ROS would, such as `/r1/calibrator` with `__ns:=/r1`, or
    by its name on the graph, `/r1/sysid/calibrator`. As with a config file, its settings for the
    other commands are passed over.
    """
    flags, ours = arguments.parameters, names_for(command)
    typed = {value.partition(':=')[0] for flag, value in flags if flag != '--params-file'}

    def gathered(values: Mapping[str, Any]) -> dict[str, Any]:
        kept = {k: v for k, v in values.items() if k in ours or k in typed or k not in SPECS}
        return {**defaults, **gather(command, kept)}

    def namespace_with(given: Mapping[str, Any]) -> str:
        place = {key: given[key] for key in ('robot', 'namespace') if key in given}
        rules = [rule for rule in arguments.remaps if rule[0].endswith('__ns')]
        return complete(command, apply_remaps(command, place, rules, node)).resolve('sysid')

    values: dict[str, Any] = {}
    if flags:
        pushed = namespace_with({'robot': 'floor'}).removesuffix('/sysid') or '/'
        with _parameter_reader(node, arguments.others) as read:
            values = read(pushed, flags)
            actual, general = namespace_with(gathered(values)), read(_ELSEWHERE, flags)
            values |= {k: v for k, v in read(actual, flags).items() if v != general.get(k)}
            # ROS passes over a file that names another node, and with it the limits that it sets.
            for flag in flags if node in ('calibrator', 'compensator') else ():
                if flag[0] == '--params-file' and not (read(pushed, [flag]) | read(actual, [flag])):
                    raise InputError(
                        f'{flag[1]} sets nothing for {actual}/{node}. Put its parameters under '
                        f'`/**/{node}:` and `ros__parameters:`, or leave the file out.'
                    )
    return apply_remaps(command, gathered(values), arguments.remaps, node)


@contextmanager
def refusing_bad_arguments() -> Iterator[None]:
    """Turn rcl's complaint about a command line or a parameter file into an InputError."""
    try:
        yield
    except RuntimeError as error:
        if 'ROSArgs' not in type(error).__name__ and 'parse' not in str(error):
            raise
        reason = printable(re.sub(r', at \S+:\d+', '', str(error)).strip().rstrip('.'))
        raise InputError(f'ROS cannot read what follows --ros-args: {reason}.') from None


@contextmanager
def _parameter_reader(name: str, others: Sequence[str]) -> Iterator[_Reader]:
    """Yield a function from a namespace and parameter flags to the values that rcl finds there.

    rcl matches parameters only to a node, so each call makes one, in a context of its own.
    """
    with ExitStack() as stack, refusing_bad_arguments():
        stack.callback(_restore_environment, dict(os.environ))  # each node sets up its own
        configure_fast_dds()
        context = rclpy.Context()
        context.init(['--ros-args', *others], initialize_logging=False)
        stack.callback(context.try_shutdown)

        def read(namespace: str, flags: Sequence[tuple[str, str]]) -> dict[str, Any]:
            probe = rclpy.create_node(
                name,
                namespace=namespace,
                context=context,
                cli_args=['--ros-args', *(word for flag in flags for word in flag)],
                enable_rosout=False,
                start_parameter_services=False,
                parameter_overrides=[Parameter('use_sim_time', value=False)],
            )
            stack.callback(probe.destroy_node)
            found = probe.handle.get_parameters(Parameter)
            found.pop('start_type_description_service', None)
            return {key: parameter.value for key, parameter in found.items()}

        yield read


def _restore_environment(before: Mapping[str, str]) -> None:
    for name in os.environ.keys() - before.keys():
        del os.environ[name]
    os.environ.update(before)
