"""Gazebo worlds for the tests: what physics says of ours, variants of it, and Gazebo's example."""

import contextlib
import shutil
from pathlib import Path
from xml.etree import ElementTree

from lab import ROOT, alive

WORLD = ROOT / 'worlds' / 'robot.sdf'


def variant(path, changes):
    """Write our world with the texts of some elements changed."""
    tree = ElementTree.parse(WORLD)
    for where, value in changes.items():
        tree.find(f'.//{where}').text = str(value)
    tree.write(path)
    return path


def derive(path):
    """The steady gain and time constant of each axis, from the numbers in a world file."""
    tree = ElementTree.parse(path)

    def read(where, index=0):
        return float(tree.findtext(f'.//{where}').split()[index])

    def inertial(link, name, index=0):
        return read(f"link[@name='{link}']/inertial//{name}", index)

    parts = ('left_rotor', 'left_wheel')
    radius = read("link[@name='left_wheel']/collision//radius")
    arm = read("link[@name='left_wheel']/pose", 1)
    damping = read("joint[@name='left_coupling']//damping")
    side = sum(inertial(part, 'mass') for part in parts) + inertial('left_wheel', 'iyy') / radius**2
    mass = inertial('chassis', 'mass') + 2 * side
    inertia = (
        inertial('chassis', 'izz')
        + inertial('chassis', 'mass') * inertial('chassis', 'pose') ** 2
        + 2 * (side * arm**2 + sum(inertial(part, 'izz') for part in parts))
    )
    softening = 1 + sum(read('max_step_size') * damping / inertial(part, 'iyy') for part in parts)
    pull = 2 * damping / radius**2 / softening
    gain = radius / read('wheel_radius')
    return {
        'x': (gain, mass / pull),
        'yaw': (gain * read('wheel_separation') / (2 * arm), inertia / (pull * arm**2)),
    }


def stock_world():
    """The DiffDrive example that is installed with Gazebo, or None."""
    prefix = Path(shutil.which('gz')).parents[1]
    found = (
        path
        for root in (prefix, prefix.parent / 'gz_sim_vendor')
        for path in root.glob('share/gz/gz-sim*/worlds/diff_drive.sdf')
    )
    return next(found, None)


def processes_of(lab):
    """The command lines of all that the lab has started, however indirectly, by process id."""
    mark, found = f'HOME={lab.environment["HOME"]}'.encode(), {}
    for folder in Path('/proc').glob('[0-9]*'):
        with contextlib.suppress(OSError):
            # `gz sim` writes its title over its environment, but keeps our working folder.
            ours = mark in (folder / 'environ').read_bytes().split(b'\0')
            if (ours or (folder / 'cwd').readlink() == lab.folder) and alive(folder.name):
                found[int(folder.name)] = (folder / 'cmdline').read_text().replace('\0', ' ')
    return found
