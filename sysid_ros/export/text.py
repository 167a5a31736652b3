"""Values and comments as they are written into exported files."""

import math
import re
import textwrap
from collections.abc import Iterable, Sequence

from sysid_ros.motion.calibration import Calibration

Value = bool | int | float | str | Sequence['Value']


def is_number(value: object) -> bool:
    """Tell a number from a switch, text or a list."""
    return isinstance(value, int | float) and not isinstance(value, bool)


def rounded(value: float) -> float:
    """Keep four digits, which is more than a calibration knows."""
    return float(f'{value:.4g}')


def quoted(text: str) -> str:
    """Return text as a YAML string that is also safe in a comment of YAML or SDF.

    Launch expands `$(...)` in parameter files and Gazebo runs `<% %>` in worlds, even in comments.
    """

    def escape(match: re.Match[str]) -> str:
        code = ord(match[0])
        code = 0xFFFD if code == 0 or 0xD800 <= code <= 0xDFFF else code  # C readers take neither
        return f'\\u{code:04x}' if code < 0x10000 else f'\\U{code:08x}'

    return '"' + re.sub(r'[^A-Za-z0-9 _.,:/+-]|-(?=-)', escape, text) + '"'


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


def origin(calibration: Calibration) -> str:
    """Return a sentence on where an export comes from."""
    return (
        f'Exported by sysid_ros from the calibration of {quoted(calibration.name)}, made '
        f'{quoted(calibration.created)} from the source {quoted(calibration.source)}.'
    )


def paragraphs(notes: Iterable[str], lead: str = '# ') -> str:
    """Return notes as lines that begin with `lead`, with an empty one between two notes."""
    wrapped = (
        textwrap.fill(
            note,
            1000 if note.startswith('sysid ') else 100,  # a command is copied whole
            initial_indent=lead,
            subsequent_indent=lead,
            break_long_words=False,
            break_on_hyphens=False,
        )
        for note in notes
    )
    return f'\n{lead.rstrip()}\n'.join(wrapped) + '\n'
