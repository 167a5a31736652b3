"""Writing a `sysid` command line that the user can paste into a shell."""

import shlex
from collections.abc import Iterable, Mapping
from typing import Any

from sysid_ros.report.next_step import program


def shell_command(verb: str, paths: Iterable[object], flags: Mapping[str, Any]) -> str:
    """Return `sysid VERB PATH... --flag VALUE...`, quoted for the shell.

    A flag whose value is None is left out, a list repeats the flag, and a tuple is one value.
    """
    words = [verb, *(f'./{p}' if p.startswith('-') else p for p in map(str, paths))]
    for name, given in flags.items():
        flag = '--' + name.replace('_', '-')
        for value in given if isinstance(given, list) else [given]:
            if value is not None:
                text = _to_text(value)
                words += [f'{flag}={text}'] if text.startswith('-') else [flag, text]
    return f'{program()} {shlex.join(words)}'


def _to_text(value: object) -> str:
    if isinstance(value, tuple):
        return ','.join(value)
    return str(value).lower() if isinstance(value, bool) else str(value)
