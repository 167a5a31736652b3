"""Diagnoses of the odometry's messages: their twist, their covariance and their stamps."""

from functools import partial

from sysid_ros.doctor import charts, fixes
from sysid_ros.doctor.case import Case
from sysid_ros.doctor.definition import DRIVE, FINE, Diagnosis, Examined, Finding, Unchecked
from sysid_ros.export.measured import usable_odometry
from sysid_ros.export.text import is_number
from sysid_ros.export.variances import as_variance
from sysid_ros.motion.checks.residuals import is_computed
from sysid_ros.verdict import Verdict

_BAG = Unchecked('record a bag')
_CLOCK_MATTERS, _CLOCK_SERIOUS = 0.1, 0.5  # s; Nav2's transform tolerances lie between them
_LONGEST_LATENCY = 1.0  # s
_OTHER_EPOCH = 1e8  # s between simulated time and the date
_LAG_MATTERS = 0.15  # s; diff_drive_controller's default window gives 0.09 s at 50 Hz
_WINDOW = 'velocity_rolling_window_size'
_TWIST_FAULTS = {
    'frame': (
        "The twist points along the robot's path in the world, not along its own x.",
        'The publisher gives it in the odom frame.',
        'Rotate it into child_frame_id.',
    ),
    'empty': (
        'The pose moves along {axis}, while that twist stays zero.',
        'The publisher fills only the pose.',
        'Fill the twist too, or have a filter compute it.',
    ),
    **{
        f'{wrong} scale'.strip(): (
            'The twist of {axis} is {ratio:.3g} times the rate of the pose.',
            'One of them has a wrong unit, sign or time step.',
            f'Correct the {wrong} in its publisher, since the other is nearer the commands.'
            if wrong
            else 'Time the robot over a measured distance, and correct the one that is wrong.',
        )
        for wrong in ('twist', 'pose', '')
    },
}


def _twist_disagrees(case: Case) -> Examined:
    faults = {axis: kind for one in case.facts('twist_faults') for axis, kind in one.items()}
    if not faults:
        return FINE if case.facts('has_twist_and_pose') else None
    axis, kind = next(iter(faults.items()))
    ratio = next((one[axis] for one in case.facts('twist_ratio') if axis in one), 0.0)
    detail, cause, remedy = (text.format(axis=axis, ratio=ratio) for text in _TWIST_FAULTS[kind])
    return Finding(
        detail=detail,
        cause=cause,
        remedy=remedy,
        effect="Nav2's controllers and a filter, which read the twist, agree with the pose.",
        chart=partial(charts.twist_and_pose, case, axis, kind != 'empty'),
        is_serious=not 0.67 < ratio < 1.5,
    )


def _twist_lag(case: Case) -> Examined:
    if not case.facts('has_twist_and_pose'):
        return None
    lags = [(lag, axis) for one in case.facts('twist_lag') for axis, lag in one.items()]
    lag, axis = max(lags, default=(0.0, ''))
    if lag < _LAG_MATTERS:
        return FINE
    share = _LAG_MATTERS / 3 / lag
    return Finding(
        detail=f'The twist of {axis} is {lag:.2f} s behind the pose in the same message.',
        cause='The driver averages it over many readings.',
        remedy=f'Average over less time. In ros2_control, that is {_WINDOW}.',
        effect='A controller that reads the twist reacts that much sooner, to more noise.',
        diff=fixes.by_rule(
            case,
            lambda node: (
                {_WINDOW: 1 + int(share * (size - 1))}
                if 'left_wheel_names' in node and is_number(size := node.get(_WINDOW, 10))
                else {}
            ),
        ),
        chart=partial(charts.twist_and_pose, case, axis),
    )


def _open_loop(case: Case) -> Examined:
    if not case.axes:
        return DRIVE
    evidence = (case.fitted.evidence[name] for name in case.axes)
    if not all(is_computed(e) and e.fit.model.response_time < 2 * e.series.step for e in evidence):
        return FINE
    if any(axis.accel_limit or axis.brake_limit for axis in case.axes.values()):
        return FINE  # a simulated robot with a ramp
    return Finding(
        detail='The odometry repeats each command at once, with no noise.',
        cause='It is computed from the commands (open_loop in ros2_control), or simulated.',
        remedy='On a real robot, compute it from encoders.',
        effect='The odometry shows slopes, stalls and a weak battery.',
        chart=partial(charts.response, case, 'A real robot lags.'),
    )


def _zero_covariance(case: Case) -> Examined:
    if not (stated := case.facts('has_covariance')):
        return _BAG if case.whole.segments else None
    if all(stated):
        return FINE
    if not (case.files or case.whole.sensors):  # nothing shows that a filter could read it
        return Unchecked('it is zero, which misleads a filter: give its file as --params')
    odometry = usable_odometry(case.calibration)
    found = (odometry.twist_variance_x, odometry.twist_variance_yaw) if odometry else (None, None)
    sizes = [f'{as_variance(one.high):g}' for one in found if one and one.high < 1e6]
    return Finding(
        detail="The odometry's twist has a covariance of zero.",
        cause="The driver does not fill it. That is diff_drive_controller's default.",
        remedy=f'Give x and yaw variances of at least {" and ".join(sizes)}.'
        if len(sizes) == 2
        else 'Fill its diagonal. With a lidar or an IMU in the log, the doctor measures it.',
        effect='A filter no longer takes the wheels for exact, and can use its other sensors.',
        diff=fixes.by_export(case, 'ros2_control', '_covariance_diagonal$'),
        chart=partial(charts.noise, case),
    )


def _clock_offset(case: Case) -> Examined:
    odometry, commands = (
        max(case.facts(key), key=abs, default=None)
        for key in ('clock_offset', 'command_clock_offset')
    )
    if odometry is None:
        return _BAG if case.whole.segments and not case.has_messages else None
    leads = {"the commands' stamps": odometry - commands} if commands is not None else {}
    if abs(odometry) < _OTHER_EPOCH:  # a simulation may be recorded on the wall clock
        leads["the recorder's clock"] = odometry
    other, lead = next(((k, v) for k, v in leads.items() if abs(v) > _CLOCK_MATTERS), ('', 0.0))
    if not other:
        return FINE
    cause, remedy = (
        ('Some nodes use simulated time, and others do not.', 'Set use_sim_time on all or none.')
        if abs(lead) > _OTHER_EPOCH
        else ("Two computers' clocks differ.", 'Synchronise them, as with chrony.')
    )
    if -_LONGEST_LATENCY < odometry < -_CLOCK_MATTERS:
        cause = f'{cause} Or the odometry takes that long to arrive.'
        remedy = f'{remedy} If they agree already, look at the network and the driver.'
    way = 'ahead of' if lead > 0 else 'behind'
    return Finding(
        detail=f"The odometry's stamps are {abs(lead):.3g} s {way} {other}.",
        cause=cause,
        remedy=remedy,
        effect='Transforms line up, and a base that ages commands by their stamps times out right.',
        chart=partial(charts.clock, case, lead),
        is_serious=abs(lead) > _CLOCK_SERIOUS and commands is not None and other in [*leads][:1],
    )


def _stamps(case: Case) -> Examined:
    if not case.has_messages:
        return None
    details = [f"The odometry's stamps {fault}." for fault in case.facts('stamp_fault')]
    if any(
        (c.name, c.verdict) == ('bursts', Verdict.WARN) for c in case.whole.findings.get('', ())
    ):
        details.append('Much of the odometry arrives in bursts, whose messages share one stamp.')
    if not details:
        return FINE
    return Finding(
        detail=details[0],
        cause='The driver does not stamp each reading when it is made.',
        remedy='Stamp each reading from a steady clock, as it is read.',
        effect='Filters and transforms get true time steps.',
        chart=partial(charts.response, case, 'Times are as they were received or restored.'),
    )


TWIST = Diagnosis('twist_disagrees', _twist_disagrees, symptoms=('oscillation', 'steady_gain'))
CLOCK = Diagnosis('clock_offset', _clock_offset, symptoms=('scan_time_offset', 'imu_time_offset'))
TWIST_LAG = Diagnosis('twist_lag', _twist_lag, symptoms=('oscillation',))
DIAGNOSES = (
    Diagnosis('bad_stamps', _stamps),
    Diagnosis('open_loop_odometry', _open_loop),
    Diagnosis('zero_covariance', _zero_covariance),
)
