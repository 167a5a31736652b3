"""Fit the public logs of real robots, and print each axis's held-out fit and verdict.

Usage: python benchmarks/robots.py FOLDER

FOLDER has the sub-folders that docs/checks.md lists. The exit status is 1 if a fit is under its
target.
"""

import sys
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import sysid_ros

_CPM = {
    'time': 'Timestamp',
    'command': 'data.direct_control.motor_throttle',
    'velocity': 'speed',
}
_DART = {
    'time': 'elapsed time sensors',
    'command': 'throttle*safety_value',
    'velocity': 'vel encoder',
}


@dataclass(frozen=True)
class Case:
    """A log, and the least held-out fit that each axis must reach, in per cent."""

    name: str
    pattern: str
    targets: dict[str, float]
    columns: dict[str, Any] = field(default_factory=dict)
    structure: str = 'auto'

    def read(self, folder: Path) -> sysid_ros.Log:
        return sysid_ros.read_log(*sorted(folder.glob(self.pattern)), **self.columns)

    def fit(self, folder: Path) -> sysid_ros.Calibration:
        return sysid_ros.fit(self.read(folder), structure=self.structure)


CASES = (
    Case('TurtleBot3', 'turtlebot3/rosbag2*', {'x': 64, 'yaw': 70}),
    Case('Warthog', 'clearpath/warthog.csv', {'x': 79, 'yaw': 66}),
    Case('Husky', 'clearpath/husky.csv', {'x': 79, 'yaw': 75}),
    Case('CPM car', 'cpm_car/*.csv', {'x': 82}, _CPM),
    Case('DART, as first order', 'dart_car/*.csv', {'x': 55}, _DART, 'first-order'),
    Case('DART', 'dart_car/*.csv', {}, _DART),
)


def main(folder: Path) -> int:
    """Print the table, in Markdown."""
    print(
        '| Log | Axis | Effects | Steady gain | Response time | Held-out fit | Target | Verdict |'
    )
    print('|---' * 8 + '|')
    missed = False
    for case in CASES:
        for name, axis in case.fit(folder).axes.items():
            score, target = axis.fit_percent or 0.0, case.targets.get(name)
            missed |= target is not None and score < target
            cells = (
                case.name,
                name,
                ', '.join(axis.structure.split('+')[1:]),
                f'{axis.steady_gain.value:.2f}',
                f'{axis.response_time.value:.2f} s',
                f'{score:.1f} %',
                f'{target} %' if target else '',
                axis.verdict.value,
            )
            print(f'| {" | ".join(cells)} |', flush=True)
    return int(missed)


if __name__ == '__main__':
    if len(sys.argv) != 2 or not Path(sys.argv[1]).is_dir():
        sys.exit(__doc__)
    sys.exit(main(Path(sys.argv[1])))
