"""The names of the sets of axes that can be commanded together, such as `x+yaw`: on arcs."""

from collections.abc import Iterable

COMBINATIONS = {
    'x': 'straight',
    'y': 'sideways',
    'x+y': 'diagonally',
    'yaw': 'on the spot',
    'x+yaw': 'on arcs',
    'y+yaw': 'on sideways arcs',
    'x+y+yaw': 'on diagonal arcs',
}


def describe_combinations(names: Iterable[str], joint: str = ' or ') -> str:
    """Return combinations of axes in words, such as `straight or on arcs`."""
    return joint.join(COMBINATIONS[name] for name in names)
