"""The table of all settings, which the commands, the launch files and the nodes read."""

import math
from dataclasses import dataclass, field, fields
from typing import Any

from sysid_ros.bases.car import STEER, USUAL_WHEELBASE
from sysid_ros.bases.drives import ACKERMANN, DRIVES
from sysid_ros.messages import Role, types_for
from sysid_ros.settings import values
from sysid_ros.settings.per_axis import per_axis
from sysid_ros.settings.values import Reader, choice, number
from sysid_ros.text import join_words

REFERENCE_DT = 0.25
REFERENCE_STEADY_GAIN = 2.2 / 3.4
REFERENCE_TIME_CONSTANT = -REFERENCE_DT / math.log(1 - 3.4 * REFERENCE_DT)


@dataclass(frozen=True)
class Spec:
    """How a setting is read, which commands take it, and what it means."""

    read: Reader
    commands: tuple[str, ...]
    meaning: str


def _setting(default: Any, read: Reader, commands: str, meaning: str, kw_only: bool = False) -> Any:
    """Declare a field of `Settings`, with its reader, its commands and its help.

    A setting added after a release is `kw_only`, so that the others keep their positions.
    """
    spec = Spec(read, tuple(commands.split()), meaning)
    return field(default=default, kw_only=kw_only, metadata={'spec': spec})


def _type_names(role: Role) -> list[str]:
    return [name.rpartition('/')[2] for name in types_for(role, live=True)]


_SIM_DRIVES = ('holonomic', 'differential', 'ackermann', 'mecanum')
_DRIVE = 'calibrate'
_COMPENSATE = 'compensate'
_COMMAND = 'calibrate compensate'
_LIVE = 'calibrate record monitor compensate'
_FIT = 'calibrate fit'
_SENSE = 'calibrate record fit doctor'
_SCORE = 'calibrate fit validate'
_TRACK = 'calibrate fit monitor'
_WHEELS = 'calibrate fit tape doctor'
_ALL = 'calibrate record fit monitor tape'
_READ = 'calibrate record fit validate monitor doctor'
_LISTEN = f'{_LIVE} doctor'


@dataclass(frozen=True)
class Settings:
    """The settings of one run. The defaults here are those of a real robot."""

    # fmt: off
    robot: str = _setting('floor', choice('sim', 'gazebo', 'floor'), _LIVE,
        'sim: the built-in robot, the default of calibrate. gazebo: we start Gazebo. '
        'floor: a robot that is running')
    namespace: str = _setting('', values.namespace, _LISTEN,
        'namespace of the robot; a simulated one gets its own')
    name: str = _setting('robot', values.label, f'{_ALL} compensate',
        'label of the result and key of its store; default: the namespace, else robot')
    config: str | None = _setting(None, values.path, f'{_READ} compensate',
        'a YAML file of settings')
    out: str | None = _setting(None, values.path, f'{_ALL} doctor',
        'folder for the output; a live run defaults to a new one in $ROS_HOME/sysid/<name>/')

    cmd_topic: str = _setting('cmd_vel', values.topic, f'{_READ} compensate',
        'topic of the velocity commands')
    odom_topic: str = _setting('odom', values.topic, f'{_READ} tape compensate',
        'topic of the odometry')
    cmd_type: str = _setting('auto', choice('auto', *_type_names(Role.COMMAND)), _LIVE,
        f'{", ".join(_type_names(Role.COMMAND))}, or auto to find it from the graph')
    applied_topic: str | None = _setting(None, values.topic, _READ,
        'topic of what reaches the base, after a mux or smoother')
    wanted_topic: str | None = _setting(None, values.topic, _COMPENSATE,
        'topic of the velocity that is wanted; default: cmd_vel_wanted', kw_only=True)
    reference_topic: str | None = _setting(None, values.topic, _SENSE,
        f'an outside measure of motion ({join_words(_type_names(Role.REFERENCE), "or")}), '
        'which shows slip and wheel sizes')
    imu_topic: str | None = _setting(None, values.topic, _SENSE,
        'an Imu topic, whose gyro is calibrated; default: the one that is found', kw_only=True)
    joints_topic: str | None = _setting(None, values.topic, _SENSE,
        "a JointState topic with the wheels' angles; default: the one that is found", kw_only=True)
    odometry: bool = _setting(True, values.switch, _SENSE,
        'also record and calibrate the wheels, the lidar and the gyro', kw_only=True)
    base: str = _setting('auto', choice('auto', *DRIVES), f'{_WHEELS} monitor',
        f'the kind of drive: {", ".join(DRIVES)}, or auto to find it from the topics',
        kw_only=True)
    wheel_radius: float | None = _setting(None, number(0.002, 5), _WHEELS,
        "the wheel radius in metres that the base's driver uses now", kw_only=True)
    wheel_separation: float | None = _setting(None, number(0.01, 10), _WHEELS,
        'the distance in metres between the wheels that it uses now', kw_only=True)
    wheelbase: float | None = _setting(None, number(0.01, 20), f'{_WHEELS} monitor',
        "a car's or a tricycle's distance in metres between its axles, likewise",
        kw_only=True)
    velocity_source: str = _setting('auto', choice('auto', 'twist', 'pose'), f'{_SCORE} doctor',
        "the odometry's twist or pose, or auto for the one that the evidence supports",
        kw_only=True)
    use_sim_time: bool = _setting(False, values.switch, _LISTEN,
        'follow /clock, for a robot in your own simulation')

    script: str = _setting('default', values.text, _DRIVE,
        'excitation script: the name of a built-in one, or a YAML file')
    seed: int = _setting(0, values.whole, _LIVE,
        'seed of the random commands and of simulated noise')
    axes: tuple[str, ...] = _setting(('x', 'yaw'), values.axes, _TRACK,
        'axes to identify, of x, y, yaw and steer; default: those of the base to drive, else all '
        'that are commanded')
    shared: bool = _setting(False, values.switch, _FIT,
        'fit the axes as one')
    duration: float = _setting(60.0, number(10, 86400), _LISTEN,
        'most seconds of driving; the other commands run until stopped unless this is given')
    precision: float | None = _setting(None, number(1e-4, 1), _DRIVE,
        'end once steady gain and response time are known to this relative 95 % half-width')
    max_speed: float = _setting(0.2, number(0.01, 20), _COMMAND,
        'largest command of x and y, in m/s; default: 0.2, or to compensate, the tested commands')
    max_turn_rate: float = _setting(1.0, number(0.05, 20), _COMMAND,
        'largest command of yaw, in rad/s; default: 1, or to compensate, the tested commands')
    max_steering_angle: float = _setting(0.35, number(0.02, 1.2), _DRIVE,
        "a car's largest steering command, in rad", kw_only=True)
    max_command_step: float | None = _setting(None, number(0.005, 40), _DRIVE,
        'largest change of a command within 0.1 s, for heavy robots')
    forward_only: bool = _setting(False, values.switch, _DRIVE,
        'never reverse; turn round instead')
    radius: float = _setting(1.0, number(0.2, 10000), _DRIVE,
        "the robot's centre stays within this many metres of its start")
    closed_loop: bool = _setting(False, values.switch, _DRIVE,
        'end by following a speed profile, on the identified model and on the nominal one')
    trial: bool = _setting(False, values.switch, _DRIVE,
        'after duration, follow a figure of eight without and with compensation', kw_only=True)
    tape: bool = _setting(False, values.switch, _DRIVE,
        'drive only a straight and a spin, to find the wheel sizes with a tape measure',
        kw_only=True)
    deadman_topic: str | None = _setting(None, values.topic, _DRIVE,
        'a Joy topic; the robot drives only while deadman_button is held')
    deadman_button: int | None = _setting(None, values.whole, _DRIVE,
        'index of the dead-man button')
    scan_topic: str | None = _setting(None, values.topic, _SENSE,
        'a LaserScan topic, by default the one that is found; with footprint_radius, an obstacle '
        'within stopping distance ends the run')
    footprint_radius: float | None = _setting(None, number(0.01, 20), _DRIVE,
        'radius in metres of a circle round the scanner that holds the whole robot')
    confirm: bool = _setting(False, values.switch, _DRIVE,
        'wait for Enter or the start service; default: true on a terminal with floor')
    dry_run: bool = _setting(False, values.switch, _DRIVE,
        'check the robot and print the plan, but send no command')
    stay: bool = _setting(False, values.switch, _DRIVE,
        'keep publishing the result; default: true under ros2 launch and ros2 run')
    max_disk: int = _setting(2_000_000_000, values.size, 'record monitor',
        'most disk space for bags or alarms, such as 500MB; the oldest go first; default: 2GB')
    update: bool = _setting(False, values.switch, 'monitor',
        'accept each new calibration that the monitor offers')
    calibration: str | None = _setting(None, values.path, _COMPENSATE,
        "a calibration.yaml or a run's folder; default: the robot's store, and each newer result",
        kw_only=True)
    wanted_timeout: float = _setting(0.35, number(0.02, 60), _COMPENSATE,
        'seconds of silence on wanted_topic that stop the robot', kw_only=True)
    target_time_constant: float | None = _setting(None, number(0.005, 100), _COMMAND,
        'seconds to which compensation shortens each time constant; default: chosen from the model',
        kw_only=True)

    dt: float = _setting(REFERENCE_DT, number(1e-4, 100), _TRACK,
        'step in seconds at which gain and drag are stated')
    forgetting: float = _setting(0.98, number(0.5, 1), _TRACK,
        'weight that the recursive estimate keeps per second')
    refine: bool = _setting(True, values.switch, _FIT,
        'refine on the whole log; false gives the recursive estimate')
    structure: str = _setting('auto', values.structure, _FIT,
        'auto, first-order, or the effects to fit, such as friction+speed-limit')
    loss: str = _setting('auto', choice('auto', 'free-run', 'one-step'), _FIT,
        'the error to minimise: auto, free-run or one-step')
    nominal_gain: float | None = _setting(None, number(1e-6, 1e9), _SCORE,
        'the gain that you assume now, at dt, to compare with')
    nominal_drag: float | None = _setting(None, number(1e-6, 1e9), _SCORE,
        'the drag that you assume now, at dt')

    world: str | None = _setting(None, values.path, _LIVE,
        'SDF file of your own Gazebo world; cmd_topic and odom_topic name its Gazebo topics')
    gui: bool = _setting(False, values.switch, _LIVE,
        "show Gazebo's window, and run in real time")

    sim_steady_gain: float | str = _setting(REFERENCE_STEADY_GAIN, per_axis(0.01, 100), _LIVE,
        "the built-in robot's steady speed per unit of command; by axis: x=0.9,yaw=0.7")
    sim_time_constant: float | str = _setting(REFERENCE_TIME_CONSTANT, per_axis(0.001, 100), _LIVE,
        'its time constant in seconds')
    sim_delay: float | str = _setting(0.0, per_axis(0, 10), _LIVE,
        'its delay in seconds')
    sim_process_noise: float | str = _setting(0.05, per_axis(0, 10), _LIVE,
        'noise on its true velocity, as the standard deviation per 0.25 s step')
    sim_sensor_noise: float | str = _setting(0.0, per_axis(0, 10), _LIVE,
        'standard deviation of the noise on its measured velocity')
    sim_deadband: float | str = _setting(0.0, per_axis(0, 1000), _LIVE,
        'it ignores commands below this')
    sim_deadzone: float | str = _setting(0.0, per_axis(0, 1000), _LIVE,
        'it takes this off every command')
    sim_friction: float | str = _setting(0.0, per_axis(0, 1000), _LIVE,
        'its dry friction, as a command')
    sim_speed_limit: float | str = _setting(0.0, per_axis(0, 1000), _LIVE,
        'the greatest speed that it aims for; 0 is none')
    sim_speed_cap: float | str = _setting(0.0, per_axis(0, 1000), _LIVE,
        'the speed at which it stops gaining; 0 is none')
    sim_accel_ramp: float | str = _setting(0.0, per_axis(0, 1000), _LIVE,
        'the fastest rise of its target, per second; 0 is none')
    sim_brake_ramp: float | str = _setting(0.0, per_axis(0, 1000), _LIVE,
        'the fastest fall of its target, per second; 0 is none')
    sim_accel_limit: float | str = _setting(0.0, per_axis(0, 1000), _LIVE,
        'its greatest acceleration; 0 is none')
    sim_brake_limit: float | str = _setting(0.0, per_axis(0, 1000), _LIVE,
        'its hardest braking; 0 is none')
    sim_rate: float = _setting(50.0, number(1, 1000), _LIVE,
        'its odometry rate in Hz')
    sim_drive: str = _setting('holonomic', choice(*_SIM_DRIVES), _LIVE,
        'its drive: holonomic, differential, ackermann (a car), or mecanum (in its room); '
        'default: that of base, else holonomic')
    sim_speed: float = _setting(10.0, number(0.01, 1e6), _DRIVE,
        'most simulated seconds per real second')

    sim_room: bool = _setting(False, values.switch, _LIVE,
        'make it a differential robot in a room, with a lidar, a gyro and wrong wheel sizes',
        kw_only=True)
    sim_left_radius: float = _setting(0.0488, number(0.001, 10), _LIVE,
        "with sim_room, its left wheel's true radius in metres; default: 0.976 wheel_radius",
        kw_only=True)
    sim_right_radius: float = _setting(0.0497, number(0.001, 10), _LIVE,
        "its right wheel's; default: 0.994 wheel_radius", kw_only=True)
    sim_separation: float = _setting(0.318, number(0.005, 20), _LIVE,
        'the true distance between its wheels; default: 1.06 wheel_separation', kw_only=True)
    sim_lidar_x: float = _setting(0.124, number(-0.5, 0.5), _LIVE,
        "its lidar's true x in metres; its transform says 0.1", kw_only=True)
    sim_lidar_y: float = _setting(-0.018, number(-0.5, 0.5), _LIVE,
        "its lidar's true y; its transform says 0", kw_only=True)
    sim_lidar_yaw: float = _setting(0.04, number(-7, 7), _LIVE,
        "its lidar's true yaw in rad; its transform says 0", kw_only=True)
    sim_lidar_time_offset: float = _setting(-0.12, number(-0.9, 0.9), _LIVE,
        "the seconds to add to its scans' stamps; negative if they are late", kw_only=True)
    sim_gyro_bias: float = _setting(0.01, number(-1, 1), _LIVE,
        "its gyro's reading at rest, in rad/s", kw_only=True)
    sim_gyro_scale: float = _setting(1.02, number(-100, 100), _LIVE,
        "its gyro's reading over the true turn rate", kw_only=True)
    sim_side_ratio: float = _setting(0.92, number(0.1, 10), _LIVE,
        "a mecanum base's true sideways travel over its odometry's", kw_only=True)
    sim_wheelbase: float = _setting(0.36, number(0.01, 20), _LIVE,
        "a car's true wheelbase in metres; its driver takes it to be wheelbase, or 0.33",
        kw_only=True)
    sim_steering_offset: float = _setting(0.03, number(-0.5, 0.5), _LIVE,
        'its true steering angle less the commanded one, in rad', kw_only=True)
    # fmt: on

    def resolve(self, topic: str) -> str:
        """Return the full name of one of the robot's topics."""
        if self.robot == 'gazebo':  # a world's /cmd_vel must not be a real robot's
            topic = topic.lstrip('/')
        if topic.startswith('/'):
            return topic
        return f'/{self.namespace}/{topic}' if self.namespace else f'/{topic}'

    def topics(self) -> dict[str, str]:
        """Return the full name of each of the robot's topics that is in use, by setting."""
        return {name: self.resolve(topic) for name in TOPIC_ROLES if (topic := getattr(self, name))}

    def topic_types(self, name: str) -> tuple[str, ...]:
        """Return the message types that the topic of a setting, such as `cmd_topic`, may have."""
        types = types_for(TOPIC_ROLES[name], live=True)
        if name == 'cmd_topic' and self.cmd_type != 'auto':
            return tuple(kind for kind in types if kind.endswith(f'/{self.cmd_type}'))
        return types

    def limit(self, axis: str) -> float:
        """Return the largest command of an axis."""
        if axis == STEER:
            return self.max_steering_angle
        return self.max_turn_rate if axis == 'yaw' else self.max_speed

    @property
    def is_car(self) -> bool:
        """Whether the robot steers, and cannot turn on the spot."""
        return self.base == ACKERMANN

    @property
    def driver_wheelbase(self) -> float:
        """The wheelbase by which a car's steering angles and turn rates are converted."""
        return self.wheelbase or USUAL_WHEELBASE

    @property
    def clock_topic(self) -> str:
        """Where simulation time is published. A simulator that we start has its own clock."""
        return '/clock' if self.robot == 'floor' else self.resolve('clock')


GAZEBO_ONLY = ('world', 'gui')
ROOM_ONLY = (
    'sim_left_radius', 'sim_right_radius', 'sim_separation', 'sim_lidar_x', 'sim_lidar_y',
    'sim_lidar_yaw', 'sim_lidar_time_offset', 'sim_gyro_bias', 'sim_gyro_scale', 'sim_side_ratio',
)  # fmt: skip
TOPIC_ROLES = {
    'cmd_topic': Role.COMMAND,
    'odom_topic': Role.ODOMETRY,
    'applied_topic': Role.COMMAND,
    'wanted_topic': Role.COMMAND,
    'reference_topic': Role.REFERENCE,
    'deadman_topic': Role.DEADMAN,
    'scan_topic': Role.SCAN,
    'imu_topic': Role.IMU,
    'joints_topic': Role.JOINTS,
}
RECORDED_TOPICS = ('cmd_topic', 'odom_topic', 'applied_topic', 'reference_topic')
SENSOR_TOPICS = ('scan_topic', 'imu_topic', 'joints_topic')  # a run never waits for their messages
SPECS: dict[str, Spec] = {entry.name: entry.metadata['spec'] for entry in fields(Settings)}


def applies(name: str, robot: str) -> bool:
    """Tell whether a setting means anything for this kind of robot."""
    if name.startswith('sim_'):
        return robot == 'sim'
    return robot == 'gazebo' or name not in GAZEBO_ONLY


def names_for(command: str) -> list[str]:
    """Return the names of the settings that a command takes."""
    return [name for name, spec in SPECS.items() if command in spec.commands]
