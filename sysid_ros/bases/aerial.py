"""A body that also climbs, such as a drone or a submarine. Only its logs are fitted."""

from itertools import combinations

from sysid_ros.bases.definition import Axis, Base
from sysid_ros.bases.planar import AXES, PLANAR

_PLANAR = ('+'.join(names) for count in (1, 2, 3) for names in combinations(AXES, count))

AERIAL = Base(
    name='aerial',
    axes=(*PLANAR.axes, Axis('z', 'm/s')),
    combinations={
        'z': 'vertically',
        **{f'{name}+z': f'{PLANAR.combinations[name]} while climbing' for name in _PLANAR},
    },
    has_travel_guard=False,
)
