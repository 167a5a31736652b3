"""Sets up Fast DDS for our nodes: UDP only, and the whole ROS graph under a Discovery Server."""

import atexit
import os
import re
import tempfile
from pathlib import Path

from rclpy.utilities import get_rmw_implementation_identifier

from sysid_ros.errors import InputError
from sysid_ros.resources import shipped

# Version 3 renamed the library, the variable and the file that it reads from the working
# directory. It warns of the old variable.
_NAMES = {
    b'/libfastdds.so': ('FASTDDS_DEFAULT_PROFILES_FILE', 'DEFAULT_FASTDDS_PROFILES.xml'),
    b'/libfastrtps.so': ('FASTRTPS_DEFAULT_PROFILES_FILE', 'DEFAULT_FASTRTPS_PROFILES.xml'),
}
_PROFILES = tuple(variable for variable, _ in _NAMES.values())
_SERVERS = ('ROS_DISCOVERY_SERVER', 'ROS2_EASY_MODE', 'FASTDDS_ENVIRONMENT_FILE')
_OWN_SETUP = (*_PROFILES, *_SERVERS, 'ROS_STATIC_PEERS', 'ROS_LOCALHOST_ONLY')
_RANGE = 'ROS_AUTOMATIC_DISCOVERY_RANGE'
_SKIP_LOCAL = 'SKIP_DEFAULT_XML_FILE'
_COMMENT = re.compile(rb'<!--.*?-->', re.DOTALL)
_PROTOCOL = re.compile(rb'(?<=<discoveryProtocol>)[^<]*')

_server_sources: list[str] = []  # where the user has named a Discovery Server


def configure_fast_dds() -> None:
    """Set this process's environment, before rclpy starts. Other middlewares are left alone."""
    if not get_rmw_implementation_identifier().startswith('rmw_fastrtps'):
        return
    maps = Path('/proc/self/maps')
    loaded = maps.read_bytes() if maps.exists() else b''
    variable, local = next((_NAMES[one] for one in _NAMES if one in loaded), ('', ''))
    skipped = os.getenv(_SKIP_LOCAL, '').startswith('1')
    local_file = Path(local) if Path(local).is_file() and not skipped else None
    _avoid_shared_memory('' if local_file else variable)
    _become_super_client(variable, local_file)


def discovery_server_hint() -> str:
    """Return a sentence to add when nothing is found, if a Discovery Server is in use."""
    if not _server_sources:
        return ''
    return (
        f' Nodes find each other only through the Discovery Server in {_server_sources[-1]}, '
        'also on one computer. Check that it runs, or leave that setting out.'
    )


def _avoid_shared_memory(variable: str) -> None:
    """Choose UDP. A network that the user has set up is left as it is.

    Shared memory's ports are guarded by locks between processes. A node that hangs or is killed
    while it holds one blocks the base and the watchdog for seconds, when the robot must be stopped.
    """
    os.environ.setdefault('FASTDDS_BUILTIN_TRANSPORTS', 'UDPv4')
    # For this range ROS adds shared memory itself, so a profile has to stand in for it.
    on_localhost = os.getenv(_RANGE) == 'LOCALHOST' and os.getenv('ROS_DISTRO') != 'humble'
    if on_localhost and variable and all(os.getenv(name, '') in ('', '0') for name in _OWN_SETUP):
        os.environ[variable] = str(shipped('config') / 'loopback.xml')
        os.environ[_RANGE] = 'SYSTEM_DEFAULT'


def _become_super_client(variable: str, local_file: Path | None) -> None:
    """Ask a Discovery Server for the whole graph, which the guards need.

    It tells a plain client only of the endpoints that match the client's own. Fast DDS reads
    ROS_SUPER_CLIENT only if no XML profile sets the protocol, so such a profile gets a copy.
    """
    os.environ['ROS_SUPER_CLIENT'] = 'TRUE'
    _server_sources.extend(f'{name}={os.environ[name]}' for name in _SERVERS if os.getenv(name))
    named = {name: Path(os.environ[name]).resolve() for name in _PROFILES if os.getenv(name)}
    for name, file in named.items():
        os.environ[name] = _super_client_copy(file) or os.environ[name]
    if local_file and (copy := _super_client_copy(local_file)):
        if others := set(named.values()) - {local_file.resolve()}:
            raise InputError(
                f'{local_file.resolve()} makes our nodes plain clients of a Discovery Server, '
                f'which cannot see the robot, and overrides {others.pop()}. Change CLIENT to '
                'SUPER_CLIENT in it, or run from another folder.'
            )
        os.environ.update({variable: copy, _SKIP_LOCAL: '1'})


def _super_client_copy(file: Path) -> str | None:
    """Return a temporary copy of an XML profile with SUPER_CLIENT for CLIENT, if it has that."""
    try:
        profile = _COMMENT.sub(b'', file.read_bytes())
    except OSError:
        return None  # Fast DDS reports it
    protocols = {os.path.expandvars(text).strip() for text in _PROTOCOL.findall(profile)}
    if protocols & {b'CLIENT', b'SUPER_CLIENT'}:
        _server_sources.append(str(file))
    if b'CLIENT' not in protocols:
        return None
    try:
        handle, copy = tempfile.mkstemp(prefix='sysid_', suffix='.xml')
        atexit.register(Path(copy).unlink, missing_ok=True)
        with os.fdopen(handle, 'wb') as target:
            target.write(_PROTOCOL.sub(_promoted, profile))
    except OSError as error:
        raise InputError(
            f'Cannot make a copy of {file}: {error.strerror}. Change CLIENT to SUPER_CLIENT in '
            'it, or set TMPDIR to a folder that you can write.'
        ) from None
    return copy


def _promoted(protocol: re.Match[bytes]) -> bytes:
    return b'SUPER_CLIENT' if os.path.expandvars(protocol[0]).strip() == b'CLIENT' else protocol[0]
