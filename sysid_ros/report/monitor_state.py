"""The monitor's status message: its phase, the reason in words, and the live estimates."""

from collections.abc import Sequence
from dataclasses import dataclass

from sysid_ros.monitoring.axis_monitor import MORE_DRIVING
from sysid_ros.monitoring.monitor import Monitor

_PHASES = ('disturbed', 'changed', 'candidate', 'drift', 'learning')  # the most pressing first


@dataclass(frozen=True)
class State:
    """The monitor's phase with its reason, and the live estimate of each axis that has one."""

    phase: str
    reason: str
    estimates: dict[str, dict[str, float]]

    @property
    def healthy(self) -> bool:
        return self.phase in ('watching', 'learning')


def state_of(monitor: Monitor, dt: float, offered: Sequence[str], accept_service: str) -> State:
    """Return the monitor's most urgent state. `offered` are the axes of a candidate."""
    found: dict[str, list[str]] = {phase: [] for phase in _PHASES}
    if alarm := monitor.disturbance:
        found['disturbed'].append(f'{alarm.axis}: {alarm.detail}')
    estimates = {}
    known = any(watch.result for watch in monitor.axes.values())
    for axis, watch in monitor.axes.items():
        if watch.change and not watch.settled:
            found['changed'].append(f'{axis}: {watch.change.detail} {watch.waiting_for}')
        elif watch.steady_state.alarm:
            found['changed'].append(f'{axis}: {watch.steady_state.alarm.detail} {MORE_DRIVING}')
        elif watch.change and axis in offered:
            found['candidate'].append(f'{axis}: {watch.change.detail}')
        if watch.drift and watch.drift.alarm:
            found['drift'].append(f'{axis}: {watch.drift.alarm.detail}')
        if not watch.result and watch.learned:
            found['learning'].append(f'{axis}: {watch.waiting_for}')
        if watch.detector:
            model, doubt = watch.detector.model, watch.detector.std
            estimates[axis] = {
                'gain': model.gain(dt),
                'drag': model.drag(dt),
                'steady_gain': model.steady_gain,
                'time_constant': model.time_constant,
                'delay': model.delay,
                'response_time': model.response_time,
                'precision': 1.96 * float(doubt.max()),
            }
    if offered:
        found['candidate'].append(
            f'To use the new values of {", ".join(offered)}, call {accept_service}.'
        )
    if not (known or found['learning']):
        found['learning'].append('There is no calibration yet. Drive the robot as usual.')
    phase = next((name for name, sentences in found.items() if sentences), 'watching')
    return State(phase, ' '.join(text for texts in found.values() for text in texts), estimates)
