"""The events that a calibration run records in its bag: JSON in std_msgs/String messages.

This is a stored format. Readers ignore events, phases and fields that they do not know, so adding
one needs no new FORMAT; changing the meaning of one does.

A higher `format` is refused. Times are nanoseconds on the recorder's clock. An example is
`{"format": 1, "event": "phase", "time": 1800000012000000000, "phase": "validate"}`. The events:

- `start` has `settings`, `cmd_topic`, `odom_topic`, `applied_topic`, `reference_topic` and
  `sim_time`. Driving begins. The second before it is kept, under a zero command.
- `phase` has `phase`: `identify`, `validate`, `closed_loop` or `trial`. Data from the first
  `validate` on is held out. That of the last two is in no segment, and does not count as dropped.
- `exclude` has `start`, `end`, `reason` and optionally `axis`. The span is cut out of every axis.
- `trial` has `axis`, `model` (`identified` or `nominal`), `start`, and the profile's corners as
  `times`, in seconds from `start`, and `speeds`. It is a whole closed-loop pass, which goes to
  `Log.trials` without lone spikes, unless 0.5 s of its measurements is missing.
- `untested` has `axis`, `models` and `reason`. A finding says why those passes were not driven.
- `figure` is a pass of the figure of eight. It has `compensated`, `complete`, `radius`, `speed`,
  `lookahead`, and the odometry's `poses` as x, y and heading. `no_figure` has a `reason`.
- `precision` has `reached`, which tells the `target` check whether the duration ran out.
- `end` has `outcome` (`done` or `aborted`) and `reason`. Later data is left out. An aborted run, or
  one with no `end`, gets a warning.
"""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from sysid_ros.errors import InputError

__all__ = ['FORMAT', 'TOPIC_SUFFIX', 'Event', 'decode', 'encode']

FORMAT = 1
TOPIC_SUFFIX = '/sysid/events'

# The types that each field may have. A field that may be null may also be left out.
_NULL = type(None)
_FIELDS: dict[str, dict[str, tuple[type, ...]]] = {
    'start': {
        'settings': (dict, _NULL),
        'cmd_topic': (str, _NULL),
        'odom_topic': (str, _NULL),
        'applied_topic': (str, _NULL),
        'reference_topic': (str, _NULL),
        'sim_time': (bool, _NULL),
    },
    'phase': {'phase': (str,)},
    'exclude': {'start': (int,), 'end': (int,), 'reason': (str,), 'axis': (str, _NULL)},
    'trial': {
        'axis': (str,),
        'model': (str,),
        'start': (int,),
        'times': (list,),
        'speeds': (list,),
    },
    'untested': {'axis': (str,), 'models': (list,), 'reason': (str,)},
    'figure': {
        'compensated': (bool,),
        'complete': (bool,),
        'radius': (float,),
        'speed': (float,),
        'lookahead': (float,),
        'poses': (list,),
    },
    'no_figure': {'reason': (str,)},
    'precision': {'reached': (bool,)},
    'end': {'outcome': (str,), 'reason': (str, _NULL)},
}


@dataclass(frozen=True)
class Event:
    """One event of a run. `time` is in ns on the bag's receive clock."""

    name: str
    time: int
    fields: Mapping[str, Any]


def encode(event: str, time_ns: int, **fields: Any) -> str:
    """Return the text of an event. Fields are plain values that JSON can hold."""
    document = {'format': FORMAT, 'event': event, 'time': int(time_ns)}
    fault = _invalid_field({**fields, **document}) or next(
        iter(document.keys() & fields.keys()), None
    )
    if fault:
        raise ValueError(f'The {event} event has a wrong or missing {fault!r}.')
    return json.dumps({**document, **fields})


def decode(text: str | bytes, origin: str) -> Event | None:
    """Parse an event, or return None for one of an unknown kind. `origin` names it in errors."""
    try:
        document = json.loads(text)
    except (ValueError, RecursionError):
        document = None
    if not isinstance(document, dict) or type(document.get('format')) is not int:
        raise _damage_error(origin, 'is not an event of a calibration run')
    if document['format'] > FORMAT:
        raise InputError(
            f'{origin} has events of format {document["format"]}, and this sysid_ros reads format '
            f'{FORMAT}. Upgrade sysid_ros.'
        )
    name = document.get('event')
    if not isinstance(name, str) or name not in _FIELDS:
        return None
    if fault := _invalid_field(document):
        raise _damage_error(origin, f'is a {name} event with a wrong or missing {fault!r}')
    return Event(name, document['time'], {key: document.get(key) for key in _FIELDS[name]})


def _invalid_field(document: dict[str, Any]) -> str | None:
    for key, kinds in {'time': (int,), **_FIELDS.get(document['event'], {})}.items():
        value = document.get(key)
        if not isinstance(value, kinds) or (isinstance(value, int) and abs(value) >= 1 << 62):
            return key
    if document['event'] == 'figure':
        return _invalid_figure_field(document)
    return _invalid_profile_field(document) if document['event'] == 'trial' else None


def _are_numbers(values: list[Any]) -> bool:
    return all(type(value) in (int, float) and abs(value) < 1e9 for value in values)


def _invalid_figure_field(document: dict[str, Any]) -> str | None:
    poses = document['poses']
    if not (poses and all(type(p) is list and len(p) == 3 and _are_numbers(p) for p in poses)):
        return 'poses'
    return next((k for k in ('radius', 'speed', 'lookahead') if not 0 < document[k] < 1e9), None)


def _invalid_profile_field(document: dict[str, Any]) -> str | None:
    for key in ('times', 'speeds'):
        if not _are_numbers(document[key]):
            return key
    times = document['times']
    if len(times) < 2 or times[0] != 0 or any(a >= b for a, b in pairwise(times)):
        return 'times'
    return None if len(document['speeds']) == len(times) else 'speeds'


def _damage_error(origin: str, what: str) -> InputError:
    return InputError(
        f'A message on {origin} {what}. Record again, or filter that topic out of the bag.'
    )
