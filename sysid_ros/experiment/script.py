"""Read and check excitation scripts in YAML, and turn their blocks into moves."""

import random
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sysid_ros.documents import check_format, read_yaml
from sysid_ros.errors import InputError
from sysid_ros.experiment import signals
from sysid_ros.experiment.moves import ARC_AXES, CRITERIA, Arcs, Design, Move, Rest
from sysid_ros.resources import shipped
from sysid_ros.settings import Settings, suggestion, values
from sysid_ros.settings.values import Reader

__all__ = ['PARTS', 'Move', 'Rest', 'Script', 'load_script', 'script_for']

# Rises only when a block or an option changes its meaning or goes.
SCRIPT_FORMAT = 1
PARTS = ('identify', 'validate')

Entry = Move | Rest | Design | Arcs


@dataclass(frozen=True)
class ScriptBlock:
    """One entry of a script, with its checked options."""

    kind: str
    options: dict[str, Any]


@dataclass(frozen=True)
class Script:
    """An excitation script: the blocks of its parts, `identify` and `validate`."""

    parts: dict[str, tuple[ScriptBlock, ...]]

    def moves(self, part: str, seed: str) -> Iterator[Entry]:
        """Yield a part's moves for ever. Each repeat draws new random values."""
        draw = random.Random(seed)
        while True:
            for block in self.parts[part]:
                yield from _KINDS[block.kind][0](draw, **block.options)

    def drives_arcs(self, axes: Collection[str]) -> bool:
        """Tell whether a run on these axes commands x and yaw together."""
        kinds = {block.kind for blocks in self.parts.values() for block in blocks}
        return 'arcs' in kinds and ARC_AXES.issubset(axes)


def _steps(_: random.Random, levels: tuple[float, ...], hold: float) -> Iterator[Move]:
    for level in levels:
        yield Move('steps', level, level, hold)


def _ramps(_: random.Random, levels: tuple[float, ...], time: float) -> Iterator[Move]:
    for start, end in zip((0.0, *levels), levels, strict=False):
        yield Move('ramps', start, end, time)


def _random(
    draw: random.Random, time: float, hold: tuple[float, float], size: tuple[float, float]
) -> Iterator[Move]:
    while time > 0:
        level, seconds = draw.choice((-1, 1)) * draw.uniform(*size), draw.uniform(*hold)
        yield Move('random', level, level, min(seconds, time))
        time -= seconds


def _arcs(_: random.Random, pairs: tuple[tuple[float, float], ...], hold: float) -> Iterator[Arcs]:
    yield Arcs(pairs, hold)


def _rest(_: random.Random, limit: float) -> Iterator[Rest]:
    yield Rest(limit)


def _design(_: random.Random, time: float, criterion: str) -> Iterator[Design]:
    yield Design(criterion, time)


def _count(least: int, most: int) -> Reader:
    def read_count(value: Any) -> int:
        if str(value).strip() not in map(str, range(least, most + 1)):
            raise ValueError(f'a whole number from {least} to {most}')
        return int(value)

    return read_count


def _criterion(value: Any) -> str:
    if (name := str(value).upper()) not in CRITERIA:
        raise ValueError(f'one of {", ".join(CRITERIA)}')
    return name


def _levels(value: Any) -> tuple[float, ...]:
    if not isinstance(value, list) or not value:
        raise ValueError('a list of fractions of the largest command, such as [0.5, -1]')
    return tuple(map(values.number(-1, 1), value))


def _pairs(value: Any) -> tuple[tuple[float, ...], ...]:
    pairs = value if isinstance(value, list) else []
    if not pairs or any(not isinstance(pair, list) or len(pair) != 2 for pair in pairs):
        raise ValueError('a list of levels of [x, yaw], such as [[0.5, 0.5], [0.5, -0.5]]')
    return tuple(map(_levels, pairs))


def _range(read: Reader) -> Reader:
    def read_range(value: Any) -> tuple[float, float]:
        ends = [read(end) for end in (value if isinstance(value, list) else [value, value])]
        if len(ends) != 2 or ends[0] > ends[1]:
            raise ValueError('one number, or [least, most]')
        return ends[0], ends[1]

    return read_range


_SECONDS = values.number(0.02, 3600)
_HERTZ = values.number(0.02, 5)  # ten commands to a period, at the least
_TIME, _SIZE = (_SECONDS, None), (values.number(0.01, 1), 1.0)
_BAND = (_range(_HERTZ), [0.1, 2.0])
# Each kind's moves, and its options with their readers and defaults. None: it must be given.
_KINDS: dict[str, tuple[Callable[..., Iterator[Entry]], dict[str, tuple[Reader, Any]]]] = {
    'steps': (_steps, {'levels': (_levels, None), 'hold': (_SECONDS, 1.5)}),
    'ramps': (_ramps, {'levels': (_levels, None), 'time': (_SECONDS, 1.0)}),
    'random': (
        _random,
        {
            'time': _TIME,
            'hold': (_range(_SECONDS), [0.2, 1.0]),
            'size': (_range(values.number(0, 1)), [0, 1]),
        },
    ),
    'prbs': (
        signals.prbs,
        {
            'time': _TIME,
            'bit': (_SECONDS, 0.3),
            'order': (_count(min(signals.TAPS), max(signals.TAPS)), 5),
            'size': _SIZE,
        },
    ),
    'chirp': (signals.chirp, {'time': _TIME, 'band': _BAND, 'size': _SIZE}),
    'multisine': (
        signals.multisine,
        {'time': _TIME, 'band': _BAND, 'tones': (_count(1, 20), 6), 'size': _SIZE},
    ),
    'noise': (signals.noise, {'time': _TIME, 'cutoff': (_HERTZ, 0.5), 'size': _SIZE}),
    'arcs': (_arcs, {'pairs': (_pairs, None), 'hold': (_SECONDS, 2.0)}),
    'design': (_design, {'time': _TIME, 'criterion': (_criterion, 'E')}),
    'rest': (_rest, {'limit': (_SECONDS, 2.0)}),
}


def find_script(name: str) -> Path:
    """Return the file of a built-in script, or of the user's own."""
    built_in = {path.stem: path for path in sorted((shipped('config') / 'scripts').glob('*.yaml'))}
    path = built_in.get(name) or Path(values.path(name))
    if not path.is_file():
        raise InputError(
            f'There is no script {name!r}. Give a YAML file, or one of {", ".join(built_in)}.'
        )
    return path


def script_for(settings: Settings) -> Script:
    """Return the script of a run. A car has a default of its own, and so has `precision`."""
    own = 'designed' if settings.precision else 'car' if settings.is_car else None
    return load_script(own if own and settings.script == Settings.script else settings.script)


def load_script(name: str) -> Script:
    """Read and check a script."""
    path = find_script(name)
    document = read_yaml(path)
    if not isinstance(document, dict):
        raise InputError(f'{path} is no script. It needs the lists `identify` and `validate`.')
    check_format(document.get('format', SCRIPT_FORMAT), SCRIPT_FORMAT, str(path))
    _refuse_unknown(document, ['format', *PARTS], str(path))
    parts = {}
    for part in PARTS:
        entries = document.get(part)
        if not isinstance(entries, list):
            raise InputError(f'{path} has no list `{part}`. Add one, as in the default script.')
        parts[part] = tuple(
            _block(entry, f'{path}, entry {number} of {part}')
            for number, entry in enumerate(entries, 1)
        )
        if not any(map(_has_motion, parts[part])):
            raise InputError(
                f'{path}: {part} never moves an axis on its own. Add steps, ramps or random '
                'commands.'
            )
    return Script(parts)


def _has_motion(block: ScriptBlock) -> bool:
    sizes = block.options.get('levels', block.options.get('size', block.kind == 'design'))
    return any(sizes) if isinstance(sizes, tuple) else bool(sizes)


def _block(entry: Any, where: str) -> ScriptBlock:
    if isinstance(entry, str):
        entry = {entry: None}
    if not isinstance(entry, dict) or len(entry) != 1:
        raise InputError(f'{where} must be one block, such as `- steps: {{levels: [1, -1]}}`.')
    _refuse_unknown(entry, list(_KINDS), where)
    ((kind, given),) = entry.items()
    specs = _KINDS[kind][1]
    if not isinstance(given, dict | None):
        raise InputError(f'{where}: {kind} takes the options {", ".join(specs)}, by name.')
    _refuse_unknown(given or {}, list(specs), where)
    options = {}
    for option, (read, default) in specs.items():
        value = (given or {}).get(option, default)
        if value is None:
            raise InputError(f'{where}: {kind} needs `{option}`. Add it.')
        try:
            options[option] = read(value)
        except ValueError as expected:
            raise InputError(f'{where}: {option} is {value!r:.80}, but needs {expected}.') from None
    return ScriptBlock(kind, options)


def _refuse_unknown(entries: dict[Any, Any], names: list[str], where: str) -> None:
    for name in entries:
        if name not in names:
            raise InputError(f'{where}: {name!r:.80} is not known. {suggestion(str(name), names)}')
