"""From the log of a tape run and the measured distances to a calibration."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sysid_ros.data.fields import to_plain
from sysid_ros.data.log import Log
from sysid_ros.data.sensor_log import PoseTrack
from sysid_ros.errors import InputError
from sysid_ros.logs.reader import read_streams
from sysid_ros.logs.records import ReadReport
from sysid_ros.logs.sensors.poses import motion_samples, odometry_track
from sysid_ros.logs.sensors.timeline import TimedValues, timelines
from sysid_ros.messages import Role
from sysid_ros.motion.calibration import Calibration, now
from sysid_ros.motion.fitting import FitWithEvidence, judged_by_odometry
from sysid_ros.motion.options import Options
from sysid_ros.sensors.dead_reckoning import OdometrySteps
from sysid_ros.sensors.tape import check_drive, fit_tape
from sysid_ros.verdict import Verdict


@dataclass(frozen=True, eq=False)
class TapeRun:
    """A drive from one pair of marks on the floor to another."""

    odometry: PoseTrack
    options: Options
    origin: Mapping[str, Any]

    @classmethod
    def read(cls, path: str, odom_topic: str | None = None, **arguments: Any) -> 'TapeRun':
        """Read a log. Raise InputError if it is no such drive."""
        (streams,) = read_streams(Path(path), odom_topic=odom_topic)
        measured = streams.require(Role.ODOMETRY)
        parts = timelines(motion_samples(measured), measured.name, ReadReport())
        tracks = [
            odometry_track(measured.name, TimedValues(one.times, one.samples.values))
            for one in parts
        ]
        if len(tracks) != 1 or len(tracks[0].times) < 10:
            raise InputError(f'{path} has no unbroken planar odometry. Drive again.')
        check_drive(OdometrySteps.of_poses(tracks[0]))
        options = Options.of(streams.run.get('settings') or {}, **arguments)
        return cls(tracks[0], options, streams.origin)

    def fit(self, distances: Sequence[float]) -> FitWithEvidence:
        """Return the calibration that the five distances give."""
        options, created = self.options, now()
        origin = to_plain({**self.origin, 'distances': distances})
        result = Calibration(
            name=options.name,
            source=options.source,
            created=created,
            verdict=Verdict.FAIL,
            dt=options.dt,
            axes={},
            log={'origin': origin},
            odometry=fit_tape(self.odometry, distances, options.sizes, created),
        )
        return FitWithEvidence(judged_by_odometry(result), Log((), origin=origin), options, {})
