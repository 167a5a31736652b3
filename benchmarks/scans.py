"""Compare our calibration from laser scans with KISS-ICP's and Karto's matching of the same scans.

Usage: python benchmarks/scans.py [--data FOLDER]

Times are CPU time on one thread. Ours is the whole `sysid fit`, with Python's start and the
reading; a peer's is its matching alone. The exit status is 1 if a target is missed.
"""

import argparse
import json
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from processes import ROOT, run_python

sys.path.insert(0, str(ROOT / 'test'))
_MINUTES = 10


def _drive(minutes: int):
    from rooms import Truth, drive

    return drive(0, Truth.drawn(0), seconds=60 * minutes), Truth.drawn(0)


def by_kiss(run, truth) -> tuple:
    """Return the lidar's poses, the share of a sweep at which they hold, and the CPU seconds."""
    import numpy as np
    from kiss_icp.config import KISSConfig
    from kiss_icp.kiss_icp import KissICP

    config, scans = KISSConfig(), run.log.scans
    config.data.max_range, config.mapping.voxel_size = 8.0, 0.2  # at 0.08 it loses its way
    config.registration.max_num_threads, config.adaptive_threshold.initial_threshold = 1, 0.3
    shares = np.arange(360) / 360
    points = scans.ranges * np.exp(1j * (2 * np.pi * shares - np.pi))
    frames = [
        (np.c_[one.real, one.imag, 0 * shares][known], shares[known])
        for one, known in zip(points, np.isfinite(points), strict=True)
    ]
    icp, poses, start = KissICP(config), [], time.process_time()
    for frame in frames:
        icp.register_frame(*frame)
        poses.append((*icp.last_pose[:2, 3], np.arctan2(*icp.last_pose[1::-1, 0])))
    return np.array(poses), 1.0, time.process_time() - start


def by_karto(run, truth) -> tuple:
    """The same by Karto, which starts from the odometry and matches the last ten scans."""
    import karto_scanmatcher as karto
    import numpy as np

    scans, odometry = run.log.scans, run.log.odometry
    guesses = _lidar_poses(odometry.times, odometry.poses, truth, scans.times + 0.05)
    steps = _motion(guesses[:-1], guesses[1:])
    laser = karto.LaserScanConfig(-np.pi, np.pi * 179 / 180, np.pi / 180, 0.05, 8.0, 8.0, 'laser')
    config = karto.ScanMatcherConfig()
    config.range_threshold = 8.0
    ranges = np.nan_to_num(scans.ranges, nan=99.0).tolist()
    matcher, pose, kept, poses = karto.Wrapper(config), np.zeros(3), [], []
    start = time.process_time()
    for number, (own, (x, y, turn)) in enumerate(zip(ranges, [(0, 0, 0), *steps], strict=True)):
        ahead = complex(x, y) * np.exp(1j * pose[2])
        guess = karto.Pose2(*(np.add(pose, (ahead.real, ahead.imag, turn))))
        scan = karto.LocalizedRangeScan(laser, own, guess, guess, number, 0.0)
        if kept:
            scan.corrected_pose = matcher.match_scan(scan, kept, True, True).best_pose
        kept, found = [*kept[-9:], scan], scan.corrected_pose
        poses.append(pose := np.array([found.x, found.y, found.yaw]))
    return np.array(poses), 0.5, time.process_time() - start


def _lidar_poses(times, poses, truth, stamps):
    import numpy as np

    columns = (*poses.T[:2], np.unwrap(poses[:, 2]))
    x, y, yaw = (np.interp(stamps + truth.time_offset, times, one) for one in columns)
    place = x + 1j * y + complex(truth.x, truth.y) * np.exp(1j * yaw)
    return np.c_[place.real, place.imag, yaw + truth.yaw]


def _motion(first, second):
    import numpy as np

    step = ((second - first)[:, :2] @ [1, 1j]) * np.exp(-1j * first[:, 2])
    return np.c_[step.real, step.imag, np.angle(np.exp(1j * (second - first)[:, 2]))]


def _match() -> dict:
    """Return each side's RMS errors over the pairs of scans that we match, and the peers' times."""
    import numpy as np

    from sysid_ros.sensors.fitting import fit_sensors
    from sysid_ros.sensors.wheel_geometry import DriverSizes

    run, truth = _drive(_MINUTES)
    ours = fit_sensors([run.only('odometry', 'scans')], DriverSizes(), '').holdout.fit
    lidar, stamps = ours.measures.lidar, run.log.scans.times
    matched = ours.solution.problem.sources['scan']
    first, second = (np.searchsorted(lidar.times, one) for one in (matched.start, matched.end))

    def errors(motion, share: float) -> list[float]:
        true = _lidar_poses(run.times, run.poses, truth, stamps + 0.1 * share * 359 / 360)
        off = _motion(_motion(true[first], true[second]), motion)
        return np.sqrt([np.mean(off[:, :2] ** 2) * 2, np.mean(off[:, 2] ** 2)]).tolist()

    found = {'ours': {'errors': errors(matched.measured, 0.5)}}
    for name, peer in (('kiss-icp', by_kiss), ('karto-scanmatcher', by_karto)):
        poses, share, seconds = peer(run, truth)
        found[name] = {
            'errors': errors(_motion(poses[first], poses[second]), share),
            'cpu': seconds,
        }
    return found


def _write(path: Path) -> None:
    import bags
    from room_logs import SENSORS, messages

    bags.write(path, messages(_drive(int(path.name))[0], *SENSORS, commands=True))


def _fit(folder: Path, minutes: int):
    from rooms import Truth

    if not (bag := folder / str(minutes)).exists():
        run_python(__file__, '--write', bag)
    runs = (run_python('-m', 'sysid_ros', 'fit', bag, '--json') for _ in range(2))
    run = min(runs, key=lambda one: one.seconds)
    if abs(run.output['odometry']['separation']['value'] / Truth.drawn(0).separation - 1) > 0.003:
        sys.exit(f'The fit of {bag} is wrong.')
    return run


def _rows(folder: Path) -> Iterator[tuple]:
    short, long = _fit(folder, _MINUTES), _fit(folder, 10 * _MINUTES)
    peers = run_python(__file__, '--match').output
    ours = peers.pop('ours')['errors']
    for name, peer in peers.items():
        texts = (f'{1000 * m:.1f} mm, {1000 * rad:.1f} mrad' for m, rad in (ours, peer['errors']))
        better = all(one <= other for one, other in zip(ours, peer['errors'], strict=True))
        yield 'RMS error of the motion between two scans', *texts, name, 'no larger', better
        times = f'{short.seconds:.1f} s', f'{peer["cpu"]:.1f} s'
        yield 'Ten minutes', *times, name, 'no longer', short.seconds <= peer['cpu']
    times = f'{long.seconds:.1f} s', f'{short.seconds:.1f} s'
    yield '100 minutes', *times, 'ten minutes', 'at most 4×', long.seconds <= 4 * short.seconds
    yield '100 minutes', f'{long.memory:.0f} MB', '', '', '500 MB', long.memory <= 500


def main() -> int:
    """Print the table, in Markdown."""
    parser = argparse.ArgumentParser(description=__doc__.partition('\n')[0])
    parser.add_argument('--data', type=Path, help='keep the bags here')
    parser.add_argument('--write', type=Path, help=argparse.SUPPRESS)
    parser.add_argument('--match', action='store_true', help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.write or options.match:
        print(json.dumps(_match() if options.match else _write(options.write)))
        return 0
    missed = False
    print('| Work | sysid_ros | Theirs | Against | Target |\n' + '|---' * 5 + '|')
    with tempfile.TemporaryDirectory(prefix='sysid-bench-') as scratch:
        for *cells, met in _rows(options.data or Path(scratch)):
            print(f'| {" | ".join(cells)}{"" if met else ": missed"} |', flush=True)
            missed |= not met
    return int(missed)


if __name__ == '__main__':
    sys.exit(main())
