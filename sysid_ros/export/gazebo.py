"""Exports a twin of the robot in Gazebo: worlds/robot.sdf, retuned to its response."""

from collections.abc import Iterator, Mapping
from xml.etree import ElementTree

from sysid_ros.errors import InputError
from sysid_ros.export.interface import Export, Request
from sysid_ros.export.measured import accepted, caveats, describe_axes, effects
from sysid_ros.export.sim import tested_commands, twin_heading
from sysid_ros.export.text import THIS_FILE, Note, paragraphs, rounded, warning
from sysid_ros.motion.calibration import AxisCalibration, Calibration
from sysid_ros.resources import shipped

_OWN_DELAY = 0.013  # s, as measured; most is the odometry's mean over ten physics steps
_LEAST_MASS, _LEAST_INERTIA = 16.0, 0.02  # kg and kg m²; a lighter chassis is not first order
_MOST_DAMPING = 2.5  # N m s; beyond it the physics step, not the joint, sets the lag
_STEADY = 5.0  # kg m² of roll and pitch, against the kick of the rotors
_BEHIND = 0.01  # m from the axle to the centre of mass; more would make a turn push along x
_GRIP = 100.0  # so that a quick twin does not spin its wheels
_CHASSIS = "link[@name='chassis']/inertial"


class _World:
    """worlds/robot.sdf as a tree whose numbers can be read and set."""

    def __init__(self) -> None:
        parser = ElementTree.XMLParser(target=ElementTree.TreeBuilder(insert_comments=True))
        self.root = ElementTree.parse(shipped('worlds') / 'robot.sdf', parser).getroot()

    def get(self, where: str, index: int = 0) -> float:
        return float(self.root.findtext(f'.//{where}', '').split()[index])

    def part(self, link: str, name: str) -> float:
        return self.get(f"link[@name='left_{link}']/inertial//{name}")

    def set(self, where: str, *values: float) -> None:
        for element in self.root.iterfind(f'.//{where}'):
            element.text = ' '.join(f'{value:.6g}' for value in values)


def export(request: Request) -> Export:
    """Return an SDF world whose robot has the steady gain and the response time of x and yaw."""
    calibration = request.calibration
    axes = {name: axis for name, axis in accepted(calibration).items() if name != 'y'}
    if not axes:
        raise InputError('The robot in Gazebo has no y, the only axis here. Export --to sim.')
    sdf = _World()
    _tune(sdf, axes)
    step = ['calibrate', 'robot:=gazebo', f'world:={THIS_FILE}', f'axes:={",".join(axes)}']
    step += [*(f'{key}:={size:g}' for key, size in tested_commands(axes).items()), 'radius:=10']
    notes = [*_differences(calibration, axes), *caveats(calibration)]
    head = paragraphs([*twin_heading(calibration, step), *notes], '  ')
    body = ElementTree.tostring(sdf.root, encoding='unicode')
    text = f'<?xml version="1.0"?>\n<!--\n{head}-->\n{body}\n'
    summary = (
        f"Set the Gazebo robot's wheels and mass to respond as yours on {describe_axes(axes)}."
    )
    return Export(text, [summary], notes, next_step=step)


def _differences(calibration: Calibration, axes: Mapping[str, AxisCalibration]) -> Iterator[Note]:
    """Yield the ways in which the twin is not the robot."""
    yield Note(
        'Gazebo has no delay to set, so the delay is added to the time constant: the twin has the '
        "robot's steady gain and response time, but starts to move sooner. Its mass, wheels, grip "
        "and noise are not the robot's."
    )
    for name, axis in axes.items():
        if effects(axis):
            yield warning(f'{name}: the twin leaves out {", ".join(effects(axis))}.')
    if 'y' in calibration.axes:
        yield warning('The twin has a differential drive, so it leaves out y.')
    for name in ('x', 'yaw'):
        if name not in axes:
            yield warning(
                f'{name} is not from the robot. It has a gain of 1 and the lag of the other axis.'
            )


def _tune(sdf: _World, axes: Mapping[str, AxisCalibration]) -> None:
    """Set wheel sizes for the steady gains, and mass and inertia for the response times.

    Each wheel is coupled to its rotor by a viscous joint, which pulls the chassis with k newtons
    per m/s of difference. So the lag of x is mass / k, and that of yaw is inertia / (k * arm²).
    """
    gains = {name: axis.steady_gain.value for name, axis in axes.items()}
    lags = {name: axis.response_time.value - _OWN_DELAY for name, axis in axes.items()}
    lag_x, lag_yaw = (lags.get(name, max(lags.values())) for name in ('x', 'yaw'))
    radius = sdf.get("link[@name='left_wheel']/collision//radius")
    arm, behind = sdf.get("link[@name='left_wheel']/pose", 1), -_BEHIND
    sdf.set('wheel_radius', radius / gains.get('x', 1.0))
    sdf.set('wheel_separation', 2 * arm * gains.get('yaw', 1.0) / gains.get('x', 1.0))

    def both(name: str) -> float:
        return sdf.part('rotor', name) + sdf.part('wheel', name)

    side = both('mass') + sdf.part('wheel', 'iyy') / radius**2
    wheels = 2 * (side * arm**2 + both('izz'))
    softness = sdf.get('max_step_size') * sum(1 / sdf.part(p, 'iyy') for p in ('rotor', 'wheel'))

    def pull(damping: float) -> float:
        return 2 * damping / radius**2 / (1 + softness * damping)

    # The joints stay as they are, unless the chassis would then have to be too light.
    spare = lag_yaw * arm**2 - lag_x * behind**2
    needs = (
        (_LEAST_MASS + 2 * side, lag_x),
        (_LEAST_INERTIA + wheels - 2 * side * behind**2, spare),
    )
    k = max(pull(sdf.get('damping')), *(need / max(share, 1e-9) for need, share in needs))
    if k > pull(_MOST_DAMPING):
        times = ' and '.join(f'{lag + _OWN_DELAY:.2g} s on {name}' for name, lag in lags.items())
        raise InputError(
            f'The robot in Gazebo cannot respond in {times}: that is too quick, or too unequal. '
            'Export --to sim.'
        )
    mass = k * lag_x - 2 * side
    inertia = k * arm**2 * lag_yaw - mass * behind**2 - wheels
    sdf.set('damping', k / (2 / radius**2 - k * softness))
    sdf.set(f'{_CHASSIS}/mass', mass)
    for name in ('ixx', 'iyy'):
        sdf.set(f'{_CHASSIS}//{name}', max(inertia, _STEADY))
    sdf.set(f'{_CHASSIS}//izz', inertia)
    # At this height no acceleration tips the robot, however quick it is.
    height = -2 * (both('mass') * radius + sdf.part('wheel', 'iyy') / radius) / mass
    sdf.set(f'{_CHASSIS}/pose', behind, 0, rounded(height), 0, 0, 0)
    surface = (
        f'<surface><friction><ode><mu>{_GRIP}</mu><mu2>{_GRIP}</mu2></ode></friction></surface>'
    )
    for name in ('floor', 'tyre'):
        for collision in sdf.root.iterfind(f".//collision[@name='{name}']"):
            collision.append(ElementTree.fromstring(surface))
    ElementTree.indent(sdf.root)
