"""Our topics are set by settings. A remap that would change one is refused, not passed over."""

from collections.abc import Iterable, Sequence
from itertools import pairwise

from sysid_ros.errors import InputError
from sysid_ros.settings import SPECS, Settings

_OURS = ('parameters', 'estimate', 'status', 'events', 'start', 'stop')

Remap = tuple[str, str]


def remaps_in(argv: Sequence[str]) -> list[Remap]:
    """Return the remaps on a node's command line, also those without `-r`, as ROS takes them."""
    rules = (
        word.partition(':=')
        for before, word in pairwise(argv)
        if ':=' in word and not word.startswith('-')
        if before not in ('-p', '--param', '--log-level', '--settings')
    )
    return [(old, new) for old, _, new in rules]


def refuse_remaps(settings: Settings, remaps: Iterable[Remap]) -> None:
    """Raise an InputError if a remap would move a topic of this run. A bring-up may have others."""
    remedies = {
        settings.resolve(f'sysid/{name}'): 'Remap it in your own node, or set namespace.'
        for name in _OURS
    }
    for old, new in remaps:
        # A simulator of ours keeps its own topics, whatever a bring-up says of the real robot's.
        if settings.robot == 'floor':
            remedies |= {
                settings.resolve(topic): f'Set {name}:={new} instead.'
                for name in SPECS
                if name.endswith('_topic') and (topic := getattr(settings, name))
            }
            if settings.use_sim_time:
                remedies['/clock'] = 'Publish the clock on /clock.'
        # A rule may start with a node's name or a scheme.
        source = old.replace('://', ':').rpartition(':')[2]
        meant = {settings.resolve(source), settings.resolve(f'sysid/{source.removeprefix("~/")}')}
        for topic in meant & remedies.keys() - {settings.resolve(new)}:
            raise InputError(
                f'The remap {old}:={new} is not followed, and would leave us on {topic}. '
                + remedies[topic]
            )
