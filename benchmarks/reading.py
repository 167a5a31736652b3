"""Time the reading and fitting of large bags beside the fastest peers, and print the ratios.

Usage: python benchmarks/reading.py [--data FOLDER] [--repeats N] [ROW...]

It needs rosbags and baglab-mcap-backend. Each measurement is a process of its own on one thread,
with the bag in the page cache; its time is CPU time, the least of the repeats. The exit status is 1
if results disagree or a target is missed.
"""

import argparse
import json
import shutil
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from processes import Run, run_python

_GB = 10**9
_IMAGE = 640 * 480 * 3
# The drive, storage, bytes of an image, and bytes on disk.
_BAGS = {
    'mcap': ({'seconds': 20_000}, 'mcap', 0, 0.9 * _GB),
    'sqlite3': ({'seconds': 20_000}, 'sqlite3', 0, 0.9 * _GB),
    'hour': ({'seconds': 3600}, 'mcap', 0, 0.2 * _GB),
    'effects': ({'seconds': 3600, 'effects': True}, 'mcap', 0, 0.2 * _GB),
    'planner': ({'seconds': 3600, 'effects': True, 'planner': True}, 'mcap', 0, 0.2 * _GB),
    'ten': ({'seconds': 36_000}, 'mcap', 0, 1.6 * _GB),
    'images-mcap': ({'seconds': 550}, 'mcap', _IMAGE, 5.2 * _GB),
    'images-sqlite3': ({'seconds': 550}, 'sqlite3', _IMAGE, 5.2 * _GB),
}
_FIELDS = (
    'header.stamp.sec header.stamp.nanosec twist.twist.linear.x twist.twist.linear.y '
    'twist.twist.angular.z pose.pose.position.x pose.pose.position.y pose.pose.orientation.x '
    'pose.pose.orientation.y pose.pose.orientation.z pose.pose.orientation.w'
)


def _digest(x, yaw) -> str:
    import hashlib

    import numpy as np

    return hashlib.sha256(np.asarray(x).tobytes() + np.asarray(yaw).tobytes()).hexdigest()


def by_us(bag: str) -> dict:
    import numpy as np
    import scipy.linalg  # noqa: F401  (loaded on first use, and no side's imports are timed)

    from sysid_ros import read_log

    start = time.process_time()
    log = read_log(bag)
    seconds = time.process_time() - start
    columns = (np.concatenate([part.velocities[a] for part in log.segments]) for a in ('x', 'yaw'))
    return {'seconds': seconds, 'digest': _digest(*columns)}


def odometry_by_us(bag: str) -> dict:
    """Only what baglab does: the stamps, twists and poses of one topic, as arrays."""
    from sysid_ros.logs.bags.bag import read_bag
    from sysid_ros.logs.records import ReadReport

    start = time.process_time()
    found = read_bag(Path(bag), lambda topic: topic.name == '/odom', ReadReport())
    (stream,) = map(found.stream, list(found.parts))
    seconds = time.process_time() - start
    return {'seconds': seconds, 'digest': _digest(stream.twist['x'], stream.twist['yaw'])}


def by_rosbags(bag: str, topics: tuple[str, ...] = ('/odom',)) -> dict:
    from drives import TYPES
    from rosbags.rosbag2 import Reader

    start, x, yaw = time.process_time(), [], []
    with Reader(bag) as reader:
        wanted = [one for one in reader.connections if one.topic in topics]
        for connection, _, raw in reader.messages(wanted):
            message = TYPES.deserialize_cdr(raw, connection.msgtype)
            if connection.topic == '/odom':
                x.append(message.twist.twist.linear.x)
                yaw.append(message.twist.twist.angular.z)
    return {'seconds': time.process_time() - start, 'digest': _digest(x, yaw)}


def all_by_rosbags(bag: str) -> dict:
    return by_rosbags(bag, ('/odom', '/cmd_vel'))


def by_baglab(bag: str) -> dict:
    import numpy  # noqa: F401
    from baglab_mcap_backend import read_topic

    start = time.process_time()
    found = read_topic(bag, '/odom', _FIELDS.split())
    seconds = time.process_time() - start
    columns = (found[f'twist.twist.{name}'] for name in ('linear.x', 'angular.z'))
    return {'seconds': seconds, 'digest': _digest(*columns)}


_WORKERS = {
    one.__name__: one for one in (by_us, odometry_by_us, by_rosbags, all_by_rosbags, by_baglab)
}


@dataclass(frozen=True)
class Bench:
    """Each public method yields rows: work, ours, the other side, result, target, whether met."""

    folder: Path
    repeats: int

    def mcap(self) -> Iterator[tuple]:
        yield self._reading('mcap', 'by_rosbags', 25)
        yield self._reading('mcap', 'by_baglab', None)
        yield self._reading('mcap', 'by_baglab', 1, whole=False)

    def sqlite3(self) -> Iterator[tuple]:
        yield self._reading('sqlite3', 'by_rosbags', 8)

    def hour(self) -> Iterator[tuple]:
        yield self._fitting('hour', '`sysid fit`, one hour of steps')

    def effects(self) -> Iterator[tuple]:
        yield self._fitting('effects', 'The same, with friction and an acceleration limit')

    def planner(self) -> Iterator[tuple]:
        yield self._fitting('planner', 'The same, with a new command in every message')

    def doctor(self) -> Iterator[tuple]:
        ours = self._best('-m', 'sysid_ros', 'doctor', self._bag('planner'), '--json')
        fit = self._fit('planner')
        times, ratio = (
            (f'{ours.seconds:.1f} s', f'fit: {fit.seconds:.1f} s'),
            ours.seconds / fit.seconds,
        )
        work = '`sysid doctor` on that bag'
        yield work, *times, f'{ratio:.2f}× the time', 'at most 1.5×', ratio <= 1.5

    def ten(self) -> Iterator[tuple]:
        ten, one = self._fit('ten'), self._fit('hour')
        ratio, work = ten.seconds / one.seconds, '`sysid fit`, ten hours of steps'
        times = f'{ten.seconds:.1f} s', f'one hour: {one.seconds:.1f} s'
        yield work, *times, f'{ratio:.1f}× the time', 'at most 12×', ratio <= 12
        yield work, f'{ten.memory:.0f} MB', '', '', 'under 1000 MB', ten.memory < 1000

    def images(self) -> Iterator[tuple]:
        for storage in ('mcap', 'sqlite3'):
            bag = self._bag(f'images-{storage}')
            size = sum(file.stat().st_size for file in bag.iterdir()) / _GB
            ours = run_python(__file__, '--work', 'by_us', bag)
            _agree(ours, run_python(__file__, '--work', 'by_rosbags', bag))
            shutil.rmtree(bag)
            work = f'{size:.1f} GB of {storage}, mostly images, into a `Log`'
            yield work, f'{ours.memory:.0f} MB', '', '', 'under 300 MB', ours.memory < 300

    def _reading(self, name: str, peer: str, least: int | None, whole: bool = True) -> tuple:
        sides = ('by_us' if whole else 'odometry_by_us', peer)
        ours, theirs = (self._best(__file__, '--work', by, self._bag(name)) for by in sides)
        _agree(ours, theirs)
        ratio = theirs.seconds / ours.seconds
        return (
            f'1M Odometry messages from {name} into {"a `Log`" if whole else "arrays"}',
            f'{ours.seconds:.2f} s',
            f'{peer.removeprefix("by_")}: {theirs.seconds:.2f} s',
            f'{ratio:.3g}× as fast',
            f'at least {least}×' if least else '',
            ratio >= (least or 0),
        )

    def _fitting(self, name: str, work: str) -> tuple:
        ours = self._fit(name)
        theirs = self._best(__file__, '--work', 'all_by_rosbags', self._bag(name))
        ratio = ours.seconds / theirs.seconds
        times = f'{ours.seconds:.1f} s', f'rosbags, decoding only: {theirs.seconds:.1f} s'
        return work, *times, f'{ratio:.2f}× the time', 'at most 2×', ratio <= 2

    def _fit(self, name: str) -> Run:
        """The whole command, with Python's start and the imports."""
        from drives import TRUTH

        run = self._best('-m', 'sysid_ros', 'fit', self._bag(name), '--json')
        for axis, (gain, lag, delay) in TRUTH.items():
            found = run.output['axes'][axis]
            effects = '+friction+accel-limit' * ('effects' in _BAGS[name][0] and axis == 'x')
            ratios = (
                found['steady_gain']['value'] / gain,
                found['response_time']['value'] / (lag + delay),
            )
            if (
                found['structure'] != f'first-order{effects}'
                or max(abs(r - 1) for r in ratios) > 0.005
            ):
                sys.exit(f'The fit of {axis} in {name} is wrong: {found["structure"]}, {ratios}.')
        return run

    @cache  # noqa: B019  (there is one bench)
    def _best(self, *arguments: object) -> Run:
        return min(
            (run_python(*arguments) for _ in range(self.repeats)), key=lambda run: run.seconds
        )

    def _bag(self, name: str) -> Path:
        path = self.folder / name
        if not (path / 'metadata.yaml').exists():
            shutil.rmtree(path, ignore_errors=True)
            if shutil.disk_usage(self.folder).free < (size := _BAGS[name][-1]) + _GB:
                sys.exit(f'{name} needs {size / _GB:.1f} GB in {self.folder}. Give another --data.')
            # Apart, since a child's peak memory starts from its parent's.
            run_python(__file__, '--work', 'write', path)
        for file in path.iterdir():
            with file.open('rb') as stored:
                while stored.read(1 << 20):
                    pass
        return path


def _agree(ours: Run, theirs: Run) -> None:
    if ours.output['digest'] != theirs.output['digest']:
        sys.exit('The two sides read different velocities.')


def _work(name: str, bag: str) -> None:
    if name == 'write':
        from drives import Drive

        drive, storage, image_bytes, _ = _BAGS[Path(bag).name]
        Drive(**drive).write(Path(bag), storage, image_bytes)
    else:
        print(json.dumps(_WORKERS[name](bag)))


def main() -> int:
    """Print the table, in Markdown."""
    rows = ('mcap', 'sqlite3', 'hour', 'effects', 'planner', 'doctor', 'ten', 'images')
    parser = argparse.ArgumentParser(description=__doc__.partition('\n')[0])
    parser.add_argument('rows', nargs='*', metavar='ROW', help=f'{", ".join(rows)}; by default all')
    parser.add_argument('--data', type=Path, help='keep the bags here, but for those of images')
    parser.add_argument('--repeats', type=int, default=2)
    parser.add_argument('--work', nargs=2, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.work:
        _work(*options.work)
        return 0
    if set(options.rows) - set(rows) or options.repeats < 1:
        parser.error(f'the rows are {", ".join(rows)}, and --repeats is 1 or more')
    missed = False
    print('| Work | sysid_ros | Against | Result | Target |\n' + '|---' * 5 + '|')
    with tempfile.TemporaryDirectory(prefix='sysid-bench-') as scratch:
        bench = Bench(options.data or Path(scratch), options.repeats)
        bench.folder.mkdir(parents=True, exist_ok=True)
        for row in options.rows or rows:
            for *cells, met in getattr(bench, row)():
                print(f'| {" | ".join(cells)}{"" if met else ": missed"} |', flush=True)
                missed |= not met
    return int(missed)


if __name__ == '__main__':
    sys.exit(main())
