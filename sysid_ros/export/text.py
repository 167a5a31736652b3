"""Values and comments as they are written into exported files."""

import difflib
import math
import re
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from sysid_ros.motion.calibration import Calibration
from sysid_ros.text import printable

Value = bool | int | float | str | Sequence['Value']
THIS_FILE = 'THIS_FILE'  # in a command, the path of the exported file


@dataclass(frozen=True)
class Note:
    """A paragraph that goes with an export.

    Attributes:
        is_warning: It bears on safety, or names what is left out, so it is always printed.
        is_command: It is to be pasted, so it is never wrapped.
    """

    text: str
    is_warning: bool = False
    is_command: bool = False


def warning(text: str) -> Note:
    """Return a note that is always printed."""
    return Note(text, is_warning=True)


def is_number(value: object) -> bool:
    """Return whether a value is a number, and not a switch, text or a list."""
    return isinstance(value, int | float) and not isinstance(value, bool)


def rounded(value: float) -> float:
    """Round to four significant digits, which is more than a calibration knows."""
    return float(f'{value:.4g}')


def quoted(text: str) -> str:
    """Return text as a YAML string that is also safe in a comment of YAML or SDF.

    Launch expands `$(...)` in parameter files and Gazebo runs `<% %>` in worlds, even in comments.
    """

    def escape(match: re.Match[str]) -> str:
        code = ord(match[0])
        code = 0xFFFD if code == 0 or 0xD800 <= code <= 0xDFFF else code  # C readers take neither
        return f'\\u{code:04x}' if code < 0x10000 else f'\\U{code:08x}'

    return '"' + re.sub(r'[^A-Za-z0-9 _.,:/+\[\]-]|-(?=-)', escape, text) + '"'


def to_yaml(value: Value) -> str:
    """Return a value as YAML that ROS reads with the same type."""
    if isinstance(value, bool | int):
        return str(value).lower()
    if isinstance(value, str):
        return quoted(value)
    if not isinstance(value, float):
        return f'[{", ".join(map(to_yaml, value))}]'
    if not math.isfinite(value):
        return repr(value).replace('inf', '.inf').replace('nan', '.nan')
    return re.sub(r'^(-?\d+)e', r'\1.0e', repr(float(value) + 0.0))


def node_section(node: str, values: Mapping[str, Value]) -> str:
    """Return a node's section of a parameter file."""
    lines = ''.join(f'    {key}: {to_yaml(value)}\n' for key, value in values.items())
    return f'{node}:\n  ros__parameters:\n{lines}'


def origin(calibration: Calibration) -> Note:
    """Return a sentence on where an export comes from."""
    return Note(
        f'Exported by sysid_ros from the calibration of {quoted(calibration.name)}, made '
        f'{quoted(calibration.created)} from the source {quoted(calibration.source)}.'
    )


def paragraphs(notes: Iterable[Note], lead: str = '# ') -> str:
    """Return notes as comment lines that begin with `lead`, with an empty one between two."""
    wrapped = (
        textwrap.fill(
            note.text,
            1000 if note.is_command else 100,
            initial_indent=lead,
            subsequent_indent=lead,
            break_long_words=False,
            break_on_hyphens=False,
        )
        for note in notes
    )
    return f'\n{lead.rstrip()}\n'.join(wrapped) + '\n'


def unified_diff(before: str, after: str, old: str, new: str, context: int = 3) -> str:
    """Return the change of a file as `patch` takes it. `old` and `new` are its names."""
    one, two = (text.splitlines(keepends=True) for text in (before, after))
    lines = difflib.unified_diff(one, two, printable(old), printable(new), n=context)
    return ''.join(
        line if line.endswith('\n') else f'{line}\n\\ No newline at end of file\n' for line in lines
    )
