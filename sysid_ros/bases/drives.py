"""The kinds of wheeled drive that the setting `base` names, and how names on the graph show one."""

import re
from collections.abc import Iterable

DIFFERENTIAL, SKID, ACKERMANN, TRICYCLE, MECANUM = DRIVES = (
    'differential',
    'skid',
    'ackermann',
    'tricycle',
    'mecanum',
)
TWO_SIDED = (DIFFERENTIAL, SKID)  # they turn by the difference of their left and right wheels

# Skid bases run diff_drive_controller too, so its name shows nothing.
_NAMES = {
    ACKERMANN: 'ackermann|cycle_steering',
    TRICYCLE: 'tricycle',
    MECANUM: 'mecanum|omni_?wheel',
    SKID: 'skid',
}


def drive_by_name(names: Iterable[str]) -> str | None:
    """Return the drive that the names of a robot's topics, types or nodes show, if any."""
    text = ' '.join(names).lower()
    return next((drive for drive, words in _NAMES.items() if re.search(words, text)), None)
