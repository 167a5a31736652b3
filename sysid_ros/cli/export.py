"""`sysid export`. The parser imports this, so anything heavy is loaded on use."""

import argparse
import difflib
import io
import os
import sys
from pathlib import Path

from sysid_ros.documents import write_atomically
from sysid_ros.errors import InputError
from sysid_ros.export.choices import DISTROS, TARGETS
from sysid_ros.settings import values

PURPOSE = 'turn a calibration into a file for Nav2, ros2_control or a simulator'


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the command's arguments."""
    parser.add_argument(
        'calibration',
        type=_path,
        metavar='CALIBRATION',
        help="a calibration.yaml, or a run's folder",
    )
    parser.add_argument(
        '--to',
        required=True,
        type=str.lower,
        choices=TARGETS,
        metavar='TARGET',
        help='; '.join(f'{name}: {meaning}' for name, meaning in TARGETS.items()),
    )
    parser.add_argument(
        '--distro',
        type=str.lower,
        metavar='NAME',
        help=f'ROS 2 release: {", ".join(DISTROS)} (default: $ROS_DISTRO, or the last)',
    )
    parser.add_argument(
        '--merge',
        type=_path,
        metavar='FILE',
        help='your parameter file: show the changes to it as a diff',
    )
    parser.add_argument(
        '--lower-braking',
        action='store_true',
        help='let a measured value replace a stronger braking limit, if no stop grows',
    )
    parser.add_argument(
        '--out', type=_path, metavar='FILE', help='write this file; otherwise only print'
    )


def run(options: argparse.Namespace) -> int:
    """Print the export, or with `out` write it."""
    from sysid_ros.export import controllers, gazebo, params, sim
    from sysid_ros.export.parameter_file import ParameterFile
    from sysid_ros.store.files import load

    whole = {'params': params.parameters, 'sim': sim.config, 'gazebo': gazebo.world}.get(options.to)
    if whole and (options.merge or options.lower_braking):
        flag = '--merge' if options.merge else '--lower-braking'
        raise InputError(f'{flag} is for nav2 and ros2_control, not {options.to}. Leave it out.')
    out = options.out and Path(os.path.realpath(options.out))
    in_place = bool(options.merge) and out == Path(os.path.realpath(options.merge))
    if out and os.path.lexists(out) and not in_place:
        raise InputError(
            f'{options.out} exists. Set --out to a new file; only the --merge file is replaced.'
        )
    distro = _distro(options.distro, needed=not whole)
    calibration, notes = load(options.calibration), list[str]()
    if whole:
        text = whole(calibration)
    elif options.merge:
        mine = ParameterFile.read(options.merge)
        text, notes = controllers.merged(
            calibration, options.to, distro, mine, lower_braking=options.lower_braking
        )
        if isinstance(sys.stdout, io.TextIOWrapper):  # the diff is of a UTF-8 file in any locale
            sys.stdout.reconfigure(encoding='utf-8')
        sys.stdout.write(_diff(mine.text, text, options.merge, options.out or options.merge))
        if text == mine.text:
            notes.append('Nothing changes.')
        elif not out:
            notes.append('Nothing was written. To keep the changes, add --out with that file.')
    else:
        text = controllers.standalone(
            calibration, options.to, distro, lower_braking=options.lower_braking
        )
    if out:
        mode = out.stat().st_mode if in_place else None
        write_atomically(out, text)
        if mode:
            out.chmod(mode)
        notes.append(f'Saved {options.out}.' + ' Its comments say more.' * (not options.merge))
    elif not options.merge:
        sys.stdout.write(text)
    _tell(notes)
    return 0


def _path(word: str) -> Path:
    values.path(word)
    return Path(word).expanduser()


def _distro(given: str | None, *, needed: bool) -> str:
    name = given or os.environ.get('ROS_DISTRO', '').lower()
    if name in DISTROS or not (given or needed):
        return name
    if name not in ('', 'rolling'):
        raise InputError(
            f'The parameters of {name!r:.40} are not known. Set --distro to the nearest of '
            f'{", ".join(DISTROS)}.'
        )
    _tell([f'The names are those of {DISTROS[-1]}. For an older release, set --distro.'] * needed)
    return DISTROS[-1]


def _diff(before: str, after: str, old: Path, new: Path) -> str:
    from sysid_ros.text import printable

    texts = (text.splitlines(keepends=True) for text in (before, after))
    lines = difflib.unified_diff(next(texts), next(texts), printable(str(old)), printable(str(new)))
    return ''.join(
        line if line.endswith('\n') else f'{line}\n\\ No newline at end of file\n' for line in lines
    )


def _tell(notes: list[str]) -> None:
    from sysid_ros.text import printable

    sys.stdout.flush()
    for note in notes:
        print(printable(note), file=sys.stderr)
