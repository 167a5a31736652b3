"""A log's outside measures, each turned upright and compared with the odometry by itself."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from sysid_ros.data.sensor_log import GyroTrack, PoseTrack, SensorLog
from sysid_ros.sensors.dead_reckoning import OdometrySteps
from sysid_ros.sensors.displacements import Displacements, of_gyro, of_poses
from sysid_ros.sensors.initial_guess import LONGEST_OFFSET, SensorGuess, initial_guess
from sysid_ros.sensors.intervals import BLOCKS
from sysid_ros.sensors.own_body import without_own_body
from sysid_ros.sensors.scan_motion import Lidar

_SHORT = 0.3  # s
_LONGEST_WINDOW = 60.0  # s, on average
_OVERLAPS = 8
_WORST_MISFIT = 0.5
_FEWEST_SPANS = 8
_DEGREES = math.degrees(1)
TOO_LITTLE = (
    'gives too little to compare while the robot moves. Record it throughout the drive, and keep '
    'a lidar within range of walls and furniture.'
)
_DOES_NOT_FOLLOW = (
    f'does not follow the odometry at any time offset within {LONGEST_OFFSET:g} s. Check that it '
    'is live, that it measures this robot, and that each wheel counts up when it drives on.'
)


@dataclass(eq=False)
class Measures:
    """The outside measures that can be used. Their names are `reference`, `scan` and `gyro`.

    Attributes:
        gyro_unit: The gyro's reading is divided by this: -1 if it turns against the robot, and
            57.3 times that if it reads degrees.
        guesses: What each one that can be used says by itself, the most trusted first.
        faults: Why each of the others cannot, in words that follow its topic's name.
    """

    reference: PoseTrack | None
    lidar: Lidar | None
    gyro: GyroTrack | None
    gyro_unit: float = 1.0
    guesses: dict[str, SensorGuess] = field(default_factory=dict)
    faults: dict[str, str] = field(default_factory=dict)

    @classmethod
    def of(cls, log: SensorLog, odometry: OdometrySteps) -> 'Measures':
        """Compare each measure with the odometry, and find which way up and round it is."""
        mounting = log.scans.mounting if log.scans else None
        scans = without_own_body(log.scans, odometry) if log.scans else None
        lidar = Lidar(scans, bool(mounting and mounting.upside_down)) if scans else None
        found = cls(log.reference, lidar, log.gyro, (log.gyro and log.gyro.up) or 1.0)
        for name in found.topics:
            found._guess(name, odometry)
        # One sensor that turns against the odometry is upside down. Two, or a pose, outvote it.
        voters = [name for name in found.oriented if found.guesses[name].sees_turns]
        against = [name for name in voters if found.guesses[name].turn < 0]
        outvoted = against == voters and (len(against) > 1 or 'reference' in against)
        for name, guess in list(found.guesses.items()):
            turn = -guess.turn if outvoted else guess.turn
            if not guess.sees_turns:
                continue
            if name == 'scan' and lidar and turn < 0:
                found.lidar = replace(lidar, upside_down=not lidar.upside_down)
            elif name == 'gyro' and not 1 / 8 < turn < 8:
                powers = round(math.log(max(abs(turn), 1e-9), _DEGREES))
                found.gyro_unit *= math.copysign(_DEGREES ** min(max(powers, -1), 1), turn)
            else:
                continue
            found._guess(name, odometry)
        if 'scan' in found.guesses and log.reference and log.reference.leans:
            found.guesses.pop('reference', None)
        return found

    @property
    def topics(self) -> dict[str, str]:
        """The topic of each measure in the log, by its name."""
        tracks = {
            'reference': self.reference,
            'scan': self.lidar and self.lidar.track,
            'gyro': self.gyro,
        }
        return {name: track.name for name, track in tracks.items() if track}

    @property
    def oriented(self) -> list[str]:
        """The usable measures of which the log itself says which way is up."""
        known = {
            'scan': self.lidar and self.lidar.track.mounting,
            'gyro': self.gyro and self.gyro.up,
        }
        return [name for name in self.guesses if known.get(name, True)]

    def sees_travel(self, name: str) -> bool:
        """Return whether a measure gives distance, and not only the heading."""
        leans = self.reference and self.reference.leans
        return name == 'scan' or (name == 'reference' and leans != 'filter')

    def reject(self, name: str, fault: str) -> None:
        """Stop using a measure."""
        self.guesses.pop(name, None)
        self.faults[name] = fault

    def short(self, name: str, odometry: OdometrySteps) -> Displacements:
        """Return a measure's displacements over a fraction of a second."""
        if name == 'scan' and self.lidar:
            return self.lidar.neighbours(odometry)
        if name == 'gyro':
            return self.gyro_turns(_SHORT)
        assert self.reference
        edges = np.arange(self.reference.times[0], self.reference.times[-1], _SHORT)
        return of_poses(self.reference, edges[:-1], edges[1:])

    def gyro_turns(self, seconds: float) -> Displacements:
        """Return the gyro's turns in rad, counted to the left."""
        assert self.gyro
        return of_gyro(replace(self.gyro, rates=self.gyro.rates / self.gyro_unit), seconds)

    def pose_windows(
        self, odometry: OdometrySteps, shares: Sequence[float] = (1,)
    ) -> Displacements:
        """Return the reference's motion over sliding windows, of these shares of a block.

        Over short ones, errors that never add up, such as backlash or a wandering clock, would
        bias the wheel sizes. At a gap they are cut short, so that all driving counts alike.
        """
        assert self.reference
        times = self.reference.times
        shifted = times + self.guesses['reference'].time_offset
        covered = odometry.covers(shifted - 0.1, shifted + 0.1)
        covered[1:] &= odometry.covers(shifted[:-1], shifted[1:])
        progress = odometry.progress(shifted)
        length = np.ptp(progress) / max(BLOCKS, np.ptp(times) / _LONGEST_WINDOW) + 1e-9
        windows = [np.zeros((2, 0))]
        for rows in np.split(np.arange(len(times)), np.flatnonzero(np.diff(covered)) + 1):
            for share in shares if covered[rows[0]] else ():
                own = progress[rows]
                starts = np.arange(own[0] - share * length, own[-1], length / _OVERLAPS)
                windows.append(np.interp([starts, starts + share * length], own, times[rows]))
        return of_poses(self.reference, *np.concatenate(windows, axis=1))

    def _guess(self, name: str, odometry: OdometrySteps) -> None:
        short = self.short(name, odometry)
        short = short[odometry.covers(short.start, short.end) & short.shows_anything]
        if len(short) < _FEWEST_SPANS:
            return self.reject(name, TOO_LITTLE)
        mounting = self.lidar.track.mounting if name == 'scan' and self.lidar else None
        self.guesses[name] = initial_guess(odometry, short, mounting.pose[5] if mounting else 0.0)
        if self.guesses[name].misfit > _WORST_MISFIT:
            self.reject(name, _DOES_NOT_FOLLOW)
        return None
