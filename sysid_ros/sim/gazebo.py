"""Starting gz-sim on a world, and finding the robot's topics in it."""

import contextlib
import os
import re
import time
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from sysid_ros.bases.drives import ACKERMANN, MECANUM
from sysid_ros.errors import InputError, RunError
from sysid_ros.resources import shipped
from sysid_ros.settings import Settings
from sysid_ros.sim.child_process import ChildProcess
from sysid_ros.sim.installation import gz_command
from sysid_ros.text import join_words

_LOADING = 50.0  # s for a world to load
_LISTINGS = 3  # of a loaded world, before a topic counts as missing
# Most physics steps per real second, whatever the world asks for. A paused Gazebo loops at this
# rate too, so a higher one only takes the processor from the nodes that it is waiting for.
_STEP_RATE = 3_000
_UNLOADABLE = ('Unable to read file', 'Failed to load a world')  # Jetty runs on after these
_INTERNAL_TOPICS = ('/world/', '/gazebo/', '/gui/', '/clock', '/stats')


class Topics(NamedTuple):
    """Names in Gazebo: the robot's topics, and the service that runs and pauses the world."""

    command: str
    odometry: str
    control: str
    reference: str = ''


def world_file(settings: Settings) -> Path:
    """Return the world of a run, once it is known to be readable."""
    name = settings.base if settings.base in (ACKERMANN, MECANUM) else 'robot'
    path = Path(settings.world) if settings.world else shipped('worlds') / f'{name}.sdf'
    try:
        path.open('rb').close()
    except OSError as error:
        raise InputError(
            f'Cannot read the world {path}: {error.strerror}. Set world to the path of an SDF '
            'file, or leave it out for the robot that comes with sysid_ros.'
        ) from None
    return path


def isolate() -> None:
    """Keep this process and its children from any other Gazebo, and by default off the network."""
    os.environ['GZ_PARTITION'] = f'sysid_{uuid.uuid4().hex[:12]}'
    os.environ.setdefault('GZ_IP', '127.0.0.1')


class Server(ChildProcess):
    """A gz-sim server process, started paused and with no window."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._world = world_file(settings)
        seed = settings.seed % (2**31 - 1) + 1  # Gazebo takes 0 for none
        options = ('-s', '-z', str(_STEP_RATE), '--seed', str(seed))
        super().__init__(gz_command(), 'sim', *options, str(self._world))

    def __enter__(self) -> 'Server':
        return self

    def find_topics(self, idle: Callable[[], None]) -> Topics:
        """Wait for the world to load, and check its topics. `idle` is called to pass the time."""
        command = '/' + self._settings.cmd_topic.lstrip('/')
        odometry = '/' + self._settings.odom_topic.lstrip('/')
        reference = (named := self._settings.reference_topic or '') and '/' + named.lstrip('/')
        end, listings = time.monotonic() + _LOADING, 0
        while True:
            listing, command_info, odometry_info = self._query(
                idle, end, ('-l',), ('-i', '-t', command), ('-i', '-t', odometry)
            )
            world = re.search(r'^(/world/\S+)/stats$', listing, re.MULTILINE)
            listeners = command_info.partition('Subscribers [')[2].count('.msgs.Twist\n')
            publishers = odometry_info.partition('Subscribers [')[0].count('.msgs.Odometry\n')
            if publishers > 1:
                raise RunError(
                    f'In {self._world}, {odometry} has {publishers} publishers. Give each plugin '
                    'its own <odom_topic>.'
                )
            has_reference = not reference or reference in listing.split()
            if world and listeners and publishers and has_reference:
                return Topics(command, odometry, f'{world[1]}/control', reference)
            if any(words in self.output for words in _UNLOADABLE):
                raise self._unloadable()
            listings += bool(world)
            if listings == _LISTINGS:
                missing = {}
                if not listeners:
                    missing['cmd_topic'] = f'nothing takes a Twist on {command}'
                if not publishers:
                    missing['odom_topic'] = f'nothing sends Odometry on {odometry}'
                if not has_reference:
                    missing['reference_topic'] = f'nothing sends Odometry on {reference}'
                raise self._missing_topics(missing, listing)

    def error_suffix(self) -> str:
        """Return a sentence with Gazebo's errors, to end a message with, or nothing."""
        complaint = self.error_summary()
        return f' Gazebo said: {complaint}' if complaint else ''

    def _query(self, idle: Callable[[], None], end: float, *queries: tuple[str, ...]) -> list[str]:
        """Run `gz topic` for all questions at once, as each listens for some seconds."""
        with contextlib.ExitStack() as stack:
            children = [
                stack.enter_context(ChildProcess(gz_command(), 'topic', *q)) for q in queries
            ]
            while not all(child.has_ended for child in children):
                idle()
                if self.has_ended:
                    raise self._unloadable()
                if time.monotonic() > end:
                    raise RunError(
                        f'Gazebo did not load {self._world} in {_LOADING:g} s. Open it once with '
                        '`gz sim`, so that its models are downloaded, and check that `gz topic '
                        f'-l` then lists its topics: a firewall may block them.'
                        f'{self.error_suffix()}'
                    )
            return [child.output for child in children]

    def _unloadable(self) -> RunError:
        return RunError(
            f'Gazebo cannot load {self._world}. Check that `gz sim -s` runs it, in Gazebo '
            f'Harmonic or later.{self.error_suffix()}'
        )

    def _missing_topics(self, missing: dict[str, str], listing: str) -> RunError:
        names = re.findall(r'^/\S+$', listing, re.MULTILINE)
        names = sorted({name for name in names if not name.startswith(_INTERNAL_TOPICS)})
        remedy = (
            f'Set {join_words(missing)} from its topics: {", ".join(names)}.'
            if names
            else 'It has no robot topics at all. Give its robot a drive plugin, such as DiffDrive.'
        )
        return RunError(
            f'In {self._world}, {", and ".join(missing.values())}. {remedy}{self.error_suffix()}'
        )
