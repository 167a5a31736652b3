"""`sysid export`: write a calibration as a file for a controller or a simulator."""

import argparse
import io
import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from sysid_ros.cli.display import show_next
from sysid_ros.documents import write_atomically
from sysid_ros.errors import InputError
from sysid_ros.export import EXPORTERS, Exporter
from sysid_ros.export.distros import DISTROS, chosen_distro
from sysid_ros.report import next_step
from sysid_ros.settings import values
from sysid_ros.text import join_words, printable

if TYPE_CHECKING:
    from sysid_ros.export.interface import Export
    from sysid_ros.motion.calibration import Calibration

PURPOSE = 'turn a calibration into a file for Nav2, ros2_control or a simulator'


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the command's arguments."""
    add = parser.add_argument
    add(
        'calibration',
        type=_path,
        metavar='CALIBRATION',
        help="a calibration.yaml, or a run's folder",
    )
    add(
        '--to',
        required=True,
        type=str.lower,
        choices=[exporter.name for exporter in EXPORTERS],
        metavar='TARGET',
        help='; '.join(f'{exporter.name}: {exporter.purpose}' for exporter in EXPORTERS),
    )
    add(
        '--distro',
        type=str.lower,
        metavar='NAME',
        help=f'ROS 2 release: {", ".join(DISTROS)} (default: $ROS_DISTRO, or the last)',
    )
    add(
        '--merge',
        type=_path,
        metavar='FILE',
        help='your parameter file or URDF: show the changes to it as a diff',
    )
    add(
        '--lower-braking',
        action='store_true',
        help='let a measured value replace a stronger braking limit, if no stop grows',
    )
    add('--compensated', action='store_true', help='tune for a robot that `compensate` drives')
    add('--out', type=_path, metavar='FILE', help='write this file; otherwise only print')
    add('--explain', action='store_true', help='also print every caveat, and why a value is kept')


def run(options: argparse.Namespace) -> int:
    """Print the file or its diff to stdout, or with `out` write it. All else goes to stderr."""
    from sysid_ros.export.interface import Request
    from sysid_ros.export.merge_file import MergeFile
    from sysid_ros.export.text import unified_diff
    from sysid_ros.store.files import load

    exporter = next(one for one in EXPORTERS if one.name == options.to)
    _check_options(options, exporter)
    distro, distro_notes = _distro(options.distro, exporter)
    calibration = load(options.calibration)
    user_file = MergeFile.read(options.merge) if options.merge else None
    result = exporter.export(
        Request(calibration, distro, user_file, options.lower_braking, options.compensated)
    )
    if user_file:
        if isinstance(sys.stdout, io.TextIOWrapper):  # the diff is of a UTF-8 file in any locale
            sys.stdout.reconfigure(encoding='utf-8')
        names = str(options.merge), str(options.out or options.merge)
        sys.stdout.write(unified_diff(user_file.text, result.text, *names))
    elif not options.out:
        sys.stdout.write(result.text)
    sys.stdout.flush()
    lines = [*result.summary, *distro_notes, *_note_lines(result, explain=options.explain)]
    if options.out:
        _write(options.out, result.text)
        lines.append(f'Saved {options.out}.')
    elif user_file and not result.is_empty:
        lines.append('Nothing was written yet.')
    print('\n'.join(map(printable, lines)), file=sys.stderr)
    show_next(_next_step(options, exporter, result, calibration), sys.stderr)
    return 0


def _path(word: str) -> Path:
    values.path(word)
    return Path(word).expanduser()


def _check_options(options: argparse.Namespace, exporter: Exporter) -> None:
    """Refuse flags that the exporter does not take, and an `out` that would replace a file."""
    for flag, given, takers in (
        ('--merge', options.merge, [one.name for one in EXPORTERS if one.merges]),
        ('--lower-braking', options.lower_braking, [e.name for e in EXPORTERS if e.sets_limits]),
        ('--compensated', options.compensated, [one.name for one in EXPORTERS if one.tunes]),
    ):
        if given and exporter.name not in takers:
            raise InputError(
                f'{flag} is for {join_words(takers)}, not {exporter.name}. Leave it out.'
            )
    if options.compensated and not options.merge:
        raise InputError('--compensated tunes your present values. Give their file with --merge.')
    out, merge = (path and os.path.realpath(path) for path in (options.out, options.merge))
    if out and os.path.lexists(out) and out != merge:
        raise InputError(
            f'{options.out} exists. Set --out to a new file; only the --merge file is replaced.'
        )


def _distro(given: str | None, exporter: Exporter) -> tuple[str, list[str]]:
    """Return the ROS release to write for, with a sentence if it had to be assumed."""
    name = given or os.environ.get('ROS_DISTRO', '').lower()
    if name in DISTROS or not (given or exporter.sets_limits):
        return name, []
    assumed = f'The names are those of {DISTROS[-1]}. For an older release, set --distro.'
    return chosen_distro(name), [assumed] if exporter.sets_limits else []


def _write(path: Path, text: str) -> None:
    """Write through a symbolic link, and keep the permissions of a file that is replaced."""
    path = Path(os.path.realpath(path))
    mode = path.stat().st_mode if path.exists() else None
    write_atomically(path, text)
    if mode:
        path.chmod(mode)


def _note_lines(result: 'Export', *, explain: bool) -> list[str]:
    """Return the warnings, and the other notes or else a count of them."""
    lines = [note.text for note in result.notes if note.is_warning or explain]
    if hidden := len(result.notes) - len(lines):
        lines.append(f'--explain prints {hidden} more {"note" if hidden == 1 else "notes"}.')
    return lines


def _next_step(
    options: argparse.Namespace, exporter: Exporter, result: 'Export', calibration: 'Calibration'
) -> list[str]:
    """Take the model itself if nothing was set, save what was only printed, or use the file."""
    from sysid_ros.export.text import THIS_FILE

    if result.is_empty:
        source, out = options.calibration, next_step.unused_path('sysid_params', '.yaml')
        return ['export', next_step.as_argument(source), '--to', 'params', '--out', out]
    if not options.out:
        out = options.merge or next_step.unused_path(f'sysid_{exporter.name}', exporter.suffix)
        again = [word for word in options.argv if word != '--explain']
        return next_step.with_flags(again, {'out': out})
    step = [word.replace(THIS_FILE, str(options.out)) for word in result.next_step]
    return step or next_step.after_use(calibration.to_dict())
