"""Decode live command and odometry messages into rows on one clock, for the monitor."""

from collections import deque
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from sysid_ros.bases.planar import AXES, Odometry, Twist
from sysid_ros.data.log import Array
from sysid_ros.data.streams import Stream
from sysid_ros.logs.bags import cdr
from sysid_ros.logs.records import Batch, Topic
from sysid_ros.messages import ODOMETRY
from sysid_ros.monitoring.blocks import COLUMNS, rows_of
from sysid_ros.safety.state_estimator import StateEstimator
from sysid_ros.settings import Settings

Messages = Sequence[tuple[int, bytes]]  # the time of arrival in ns, and the message

_WINDOW = 3.0  # s over which the quickest delivery is taken for the clocks' offset
_JUMP = 0.1  # s
_STEADY = 10.0  # s within which the offset must not move by a jump
_UNSTEADY = 3  # jumps within a minute
_FOREIGN = 30.0  # s from the odometry, at which a command's stamp is on another clock


class MessageDecoder:
    """Decodes CDR messages, and times odometry by its stamps, shifted to the clock of arrival.

    The axes `by_pose` get their velocity from the pose, whatever the twist says.
    """

    def __init__(self, settings: Settings, by_pose: frozenset[str] = frozenset()) -> None:
        self.by_pose = by_pose
        self._settings = replace(settings, max_speed=20.0, max_turn_rate=20.0)
        self._jumps: deque[float] = deque(maxlen=_UNSTEADY)
        self._newest = -np.inf
        self._restart()

    @property
    def is_unsteady(self) -> bool:
        """Whether the stamps keep slipping against the clock of arrival."""
        return len(self._jumps) == _UNSTEADY and abs(self._newest - self._jumps[0]) < 60.0

    def rows(
        self, commands: Messages, command_type: str, odometry: Messages
    ) -> tuple[bool, Array, Array]:
        """Return whether time has jumped, then the rows of commands and of measurements."""
        jumped, seen = False, np.empty((0, COLUMNS))
        if odometry and len(stream := _decoded(odometry, ODOMETRY.name)):
            jumped, times = self._times(stream)
            seen = self._velocities(times, stream)
        sent = np.empty((0, COLUMNS))
        if commands and len(stream := _decoded(commands, command_type)):
            sent = rows_of(
                stream.received / 1e9, {a: v for a, v in stream.twist.items() if a != 'z'}
            )
            if self._settings.robot != 'floor':  # dated by their stamps, which may be anything
                # A fast simulation brings minutes at once, so the whole span counts as near.
                oldest = seen[:1, 0].min(initial=self._newest)
                near = (sent[:, 0] > oldest - _FOREIGN) & (sent[:, 0] < self._newest + _FOREIGN)
                sent[~near, 0] = self._newest
            sent = sent[np.isfinite(sent[:, 0])]
        # Which side of a jump each of these messages lies on is not known.
        return (True, sent[-1:], seen[-1:]) if jumped else (False, sent, seen)

    def _restart(self) -> None:
        self._lags: deque[tuple[float, float]] = deque()
        self._settled: tuple[float, float] | None = None
        self._estimator = StateEstimator(self._settings)
        self._last: tuple[float, Twist, Twist] | None = None

    def _times(self, stream: Stream) -> tuple[bool, Array]:
        arrived = stream.received / 1e9
        stamped = bool(stream.stamps.all()) and (len(stream) == 1 or np.ptp(stream.stamps) > 0)
        lags = (stream.received - stream.stamps) / 1e9 if stamped else np.zeros(len(stream))
        while self._lags and arrived[-1] - self._lags[0][0] > _WINDOW:
            self._lags.popleft()
        self._lags.append((arrived[-1], lags.min()))
        lag = min(lag for _, lag in self._lags)
        steps = np.diff(arrived, prepend=self._newest)
        self._newest = arrived[-1]
        since, before = self._settled = self._settled or (self._newest, lag)
        if abs(lag - before) <= _JUMP and steps.min() > -_JUMP:
            if self._newest - since > _STEADY:
                self._settled = (self._newest, lag)
            return False, arrived - lags + lag
        self._jumps.append(self._newest)
        self._restart()
        return True, arrived[-1:]

    def _velocities(self, times: Array, stream: Stream) -> Array:
        """Return rows of time and body-frame velocity. An empty twist is taken from the pose."""
        poses = np.nan_to_num(np.column_stack([stream.pose[axis] for axis in AXES]))
        twists = np.column_stack([stream.twist[axis] for axis in AXES])
        twists[:, [axis in self.by_pose for axis in AXES]] = 0.0
        rows = []
        columns = (times.tolist(), poses[-len(times) :].tolist(), twists[-len(times) :].tolist())
        for time, (x, y, heading), (vx, vy, turn) in zip(*columns, strict=True):
            repeated = self._last and time <= self._last[0]
            if repeated or not np.isfinite(vx + vy + turn):
                continue
            twist = (vx, vy, turn)
            if velocity := self._estimator.take(time, Odometry(0.0, (x, y, heading), twist)):
                if self._last:
                    # From the pose, each is the mean over the step before. Two are centred.
                    then, reported, old = self._last
                    pairs = zip(reported, old, velocity, strict=True)
                    rows.append((then, *(a if s or not a else (a + b) / 2 for s, a, b in pairs)))
                self._last = (time, twist, velocity)
        when, *velocities = np.array(rows).reshape(-1, 1 + len(AXES)).T
        return rows_of(when, dict(zip(AXES, velocities, strict=True)))


def _decoded(messages: Messages, type_name: str) -> Stream:
    rows = [(order, time, data) for order, (time, data) in enumerate(messages)]
    return cdr.decode(Batch.join(Topic('', type_name), rows))
