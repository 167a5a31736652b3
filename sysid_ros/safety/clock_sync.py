"""Convert odometry stamps to the run's clock, and limit the time spent waiting for odometry."""

import math
import statistics
from collections import deque
from itertools import pairwise

from sysid_ros.safety.faults import Fault

JUMP = 0.5  # s; stamps that move this far against our clock have jumped
_DRIFT = 1e-3  # the fastest that two clocks part, in seconds per second
_PAUSE_LIMIT = 3.0  # s of waiting for odometry, less half the time that was driven in between


class ClockSync:
    """Dates each odometry message by its stamp, shifted to our clock, or else by its arrival.

    The shift is the least lag seen, so a message that was held up on the way counts as old.
    """

    def __init__(self) -> None:
        self.newest = -math.inf
        self.extra_latency = 0.0  # s by which the newest message came later than the quickest
        self.lag: float | None = None  # our clock minus the robot's, once its stamps advance
        self._stamp = 0.0
        self._times: deque[float] = deque(maxlen=100)

    def local_time(self, now: float, stamp: float, *, strict: bool) -> float | None:
        """Return the time of a message, or None for a repeat. If `strict`, a jump is a Fault."""
        step = stamp - self._stamp
        if self.lag is not None and stamp:
            jump = step if step < 0 else self.lag - (now - stamp)
            if step < -JUMP / 2 or jump > JUMP:
                if strict:
                    raise Fault(
                        f'The odometry stamps jumped by {jump:+.2f} s. Let the clocks settle, '
                        'and do not reset a simulator during a run.'
                    )
                self.lag = now - stamp
            elif step <= 0:
                return None
            else:
                self.lag = min(self.lag + _DRIFT * step, now - stamp)
        elif self._stamp and step > 0:
            self.lag = now - stamp
        self._stamp = stamp or self._stamp
        time = stamp + self.lag if stamp and self.lag is not None else now
        self.extra_latency = now - time
        self.newest = max(time, self.newest + 1e-6)
        self._times.append(self.newest)
        return self.newest

    @property
    def period(self) -> float:
        """The usual time between messages: infinite until there are three."""
        if len(self._times) < 3:
            return math.inf
        steps = [later - earlier for earlier, later in pairwise(self._times)]
        # Unstamped messages that come in bursts have a median step near zero.
        return max(statistics.median(steps), statistics.fmean(steps) / 2)


class Pauses:
    """Counts the time that a run waits for fresh odometry, and aborts one that mostly waits.

    Attributes:
        total: Seconds so far.
    """

    def __init__(self, topic: str, clock_sync: ClockSync) -> None:
        self.total = 0.0
        self._topic = topic
        self._clock_sync = clock_sync
        self._backlog = 0.0

    def count(self, seconds: float, *, paused: bool) -> None:
        """Note a step of the run. Raise a Fault once it has waited too long."""
        self.total += seconds * paused
        self._backlog = max(self._backlog + (seconds if paused else -seconds / 2), 0.0)
        if self._backlog > _PAUSE_LIMIT:
            late = self._clock_sync.extra_latency
            how = f'has a latency {late:.2f} s higher than at first' if late > 0.1 else 'has gaps'
            raise Fault(
                f'The odometry on {self._topic} {how}, so the run has mostly stood waiting for it. '
                'Lower the load on the network and the robot, or run sysid on the robot itself.'
            )
