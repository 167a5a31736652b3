"""Whether the commands that reach the base are ours."""

import math
from collections import deque

from sysid_ros.axes import ZERO, Twist
from sysid_ros.safety.faults import Takeover

_ECHO_TIME = 2.0  # s within which our own command comes back to us
_RELAY_TIME = 1.0  # s that a mux or smoother may lag
_PATIENCE = 0.25  # s of disagreement that is a takeover


class EchoWatch:
    """Notices another publisher on our command topic: it hears more than we sent."""

    def __init__(self, topic: str) -> None:
        self._topic = topic
        self._unheard: deque[tuple[float, Twist]] = deque()

    def sent(self, now: float, command: Twist) -> None:
        """Note a command of ours."""
        self._unheard.append((now, command))
        while now - self._unheard[0][0] > _ECHO_TIME:
            self._unheard.popleft()

    def heard(self, command: Twist) -> None:
        """Raise a Takeover unless a command of ours accounts for this one."""
        for entry in self._unheard:
            if entry[1] == command:
                self._unheard.remove(entry)
                return
        raise Takeover(
            f'Another node is commanding {self._topic}. Stop it, or put a twist_mux in front of '
            'the base and set cmd_topic to an input of low priority.'
        )


class RelayWatch:
    """Notices a mux that passes on somebody else's commands, or none.

    A smoother may delay and limit ours, so what is applied may lie anywhere between our recent
    commands and where it was. It may not leave that range, nor stay at zero while we drive.
    """

    def __init__(self, topic: str, limits: Twist) -> None:
        self._topic = topic
        self._slack = [limit / 50 for limit in limits]
        self._sent: deque[tuple[float, Twist]] = deque()
        self._applied = ZERO
        self._heard_at = -math.inf
        self._unanswered = 0.0  # s of driving since anything but zero was applied
        self._echoes = 0  # applied commands in a row that were exact copies
        self._zero_since: float | None = None

    def sent(self, now: float, command: Twist) -> None:
        """Note a command of ours. Raise a Takeover if ours have stopped getting through."""
        if self._sent and self._sent[-1][1] != ZERO:
            self._unanswered += now - self._sent[-1][0]
        self._sent.append((now, command))
        while now - self._sent[0][0] > _RELAY_TIME:
            self._sent.popleft()
        # A plain mux answers at once. A smoother may hold a small command back.
        if self._unanswered > (2 * _PATIENCE if self._echoes >= 10 else _RELAY_TIME):
            how = 'carries only zeros' if now - self._heard_at < _PATIENCE else 'is silent'
            raise Takeover(
                f'Our commands do not reach the base: {self._topic} {how}. A lock or an input of '
                'higher priority holds the mux. Release it, and run again.'
            )

    def heard(self, now: float, applied: Twist) -> None:
        """Take an applied command. Raise a Takeover if it cannot stem from ours."""
        recent = [command for _, command in self._sent]
        before, self._applied, self._heard_at = self._applied, applied, now
        if applied == ZERO:
            return
        self._unanswered = 0.0
        copy = applied in recent
        foreign = not copy and self._echoes >= 25
        self._echoes = self._echoes + 1 if copy else 0
        for index, value in enumerate(applied):
            bounds = [0.0, before[index], *(command[index] for command in recent)]
            slack = self._slack[index]
            foreign |= not min(bounds) - slack <= value <= max(bounds) + slack
        if foreign:
            raise Takeover(
                f'Somebody took over: {self._topic} carries commands that are not ours. '
                'The robot is theirs now. Run again when they have finished.'
            )
