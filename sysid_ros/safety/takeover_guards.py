"""Guards that detect another node, or a mux, taking over the base's command topic."""

import math
from collections import deque

from sysid_ros.bases.planar import ZERO, Twist
from sysid_ros.safety.faults import Fault, Takeover

_RELAY_TIME = 1.0  # s that a mux or smoother may lag
_BLOCKED = 0.6  # s of driving without an answer, from a mux that has answered before
_PATIENCE = 0.15  # s of commands that we cannot explain


class PublisherGuard:
    """Detects another publisher on our command topic, by messages that we did not send."""

    def __init__(self, topic: str) -> None:
        self._topic = topic
        self._pending: deque[Twist] = deque(maxlen=1000)

    def note_sent(self, command: Twist) -> None:
        """Note a command of ours."""
        self._pending.append(command)

    def check_received(self, command: Twist) -> None:
        """Raise a Takeover unless a command of ours accounts for this one."""
        if command not in self._pending:
            raise Takeover(
                f'Another node is commanding {self._topic}. Stop it, or put a twist_mux in front '
                'of the base and set cmd_topic to an input of low priority.'
            )
        # Ours come back in order, however late, so any before this one are lost.
        while self._pending.popleft() != command:
            pass


class MuxGuard:
    """Detects a mux that passes on somebody else's commands, or none.

    A smoother may delay and limit ours. So an applied command is ours if it equals a recent one,
    moves towards one, or stands at the smoother's speed limit on the way to one.
    """

    def __init__(self, topic: str, limits: Twist) -> None:
        self._topic = topic
        self._slack = [limit / 50 for limit in limits]
        self._sent: deque[tuple[float, Twist]] = deque()
        self._applied = ZERO
        self._lowest, self._highest = [0.0] * 3, [0.0] * 3  # applied so far
        self._smallest = [math.inf] * 3  # other than zero; less may fall in a dead-band
        self._received_at = -math.inf
        self._blocked_for = 0.0  # s of driving since anything but zero was applied
        self._unexplained_since: float | None = None

    def note_sent(self, now: float, command: Twist) -> None:
        """Note a command of ours. Raise a Fault if ours have stopped getting through.

        A silent mux is no Takeover: nobody has the robot, and it may hold our last command.
        """
        silent = now - self._received_at > _BLOCKED / 2
        if self._sent and self._should_pass(self._sent[-1][1], silent):
            self._blocked_for += now - self._sent[-1][0]
        self._sent.append((now, command))
        while now - self._sent[0][0] > _RELAY_TIME:
            self._sent.popleft()
        if self._blocked_for > (_RELAY_TIME if min(self._smallest) == math.inf else _BLOCKED):
            self._blocked_for = 0.0
            kind, how = (Fault, 'is silent') if silent else (Takeover, 'carries only zeros')
            raise kind(
                f'Our commands do not reach the base: {self._topic} {how}. A lock or an input of '
                'higher priority holds the mux. Release it, and run again.'
            )

    def check_received(self, now: float, applied: Twist) -> None:
        """Take an applied command. Raise a Takeover if it cannot stem from ours."""
        before, self._applied, self._received_at = self._applied, applied, now
        if applied == ZERO:
            self._unexplained_since = None
            return
        self._blocked_for = 0.0
        explained, possible = True, True
        for index, value in enumerate(applied):
            recent = {command[index] for _, command in self._sent} or {0.0}
            slack, ends = self._slack[index], (0.0, before[index], *recent)
            possible &= min(ends) - slack <= value <= max(ends) + slack
            explained &= self._is_explained(index, recent, before[index], value)
            self._lowest[index] = min(self._lowest[index], value)
            self._highest[index] = max(self._highest[index], value)
            self._smallest[index] = min(self._smallest[index], abs(value) or math.inf)
        if explained:
            self._unexplained_since = None
        elif self._unexplained_since is None:
            self._unexplained_since = now
        lasting = self._unexplained_since is not None and now - self._unexplained_since >= _PATIENCE
        if lasting or not possible:
            raise Takeover(
                f'Somebody took over: {self._topic} carries commands that are not ours. '
                'The robot is theirs now. Run again when they have finished.'
            )

    def _is_explained(self, index: int, recent: set[float], before: float, value: float) -> bool:
        slack = self._slack[index]
        return not value or any(
            abs(value - command) <= slack
            or min(before, command) < value < max(before, command)
            or self._highest[index] - slack <= value < command
            or command < value <= self._lowest[index] + slack
            for command in recent
        )

    def _should_pass(self, command: Twist, silent: bool) -> bool:
        """Tell whether a working mux would have answered this command."""
        stop_withheld = silent and self._applied != ZERO
        return stop_withheld or any(
            value and (silent or least == math.inf or abs(value) >= least)
            for value, least in zip(command, self._smallest, strict=True)
        )
