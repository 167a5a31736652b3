"""Rebuild a calibration run from the messages on a bag's `sysid/events` topic."""

from collections.abc import Mapping

from sysid_ros.bases import ALL_AXES
from sysid_ros.data.recorded_run import (
    EventTime,
    Exclusion,
    RecordedFigure,
    RecordedRun,
    RecordedTrial,
)
from sysid_ros.errors import InputError
from sysid_ros.logs import events
from sysid_ros.logs.records import ReadReport, Topic
from sysid_ros.text import listing, shortened

_MODELS = ('identified', 'nominal')


def find_run(
    texts: Mapping[Topic, list[tuple[int, bytes]]],
    named: list[str],
    origin: str,
    report: ReadReport,
) -> RecordedRun:
    """Read the events of a bag. `named` are the topics that the user chose, if any."""
    topics = sorted(texts)
    if len(topics) > 1:
        topics = _topics_of_robot(topics, named, origin)
    if not topics:
        return RecordedRun()
    first_places: dict[bytes, int] = {}  # a latched message may be recorded twice
    for order, text in texts[topics[0]]:
        first_places.setdefault(text, order)
    decoded = [
        (order, event)
        for text, order in first_places.items()
        if (event := events.decode(text, f'{topics[0].name} in {origin}'))
    ]
    starts = [place for place, (_, event) in enumerate(decoded) if event.name == 'start']
    if len(starts) > 1:
        report.warn('run', f'The bag holds {len(starts)} calibration runs. Only the last is used.')
    return _run_from_events(decoded[max(starts, default=0) :], report) if decoded else RecordedRun()


def _topics_of_robot(topics: list[Topic], named: list[str], origin: str) -> list[Topic]:
    if not named:
        raise InputError(
            f'{origin} holds the runs of several robots: {listing([t.name for t in topics])}. '
            'Choose one with --odom-topic.'
        )
    name = '/' + named[0].lstrip('/')
    above = [t for t in topics if name.startswith(t.name.removesuffix(events.TOPIC_SUFFIX) + '/')]
    return sorted(above, key=lambda topic: len(topic.name))[-1:]


def _run_from_events(decoded: list[tuple[int, events.Event]], report: ReadReport) -> RecordedRun:
    start = validation = end = setup = closed_loop = omission = None
    exclusions, passes, figures = [], [], []
    for order, event in decoded:
        fields, moment = event.fields, EventTime(order, event.time)
        if event.name == 'start':
            start, setup = moment, fields
        elif event.name == 'phase' and fields['phase'] == 'validate':
            validation = validation or moment
        elif event.name == 'phase' and fields['phase'] in ('closed_loop', 'trial'):
            closed_loop = closed_loop or moment
        elif event.name == 'trial' and fields['axis'] in ALL_AXES and fields['model'] in _MODELS:
            begins, times = EventTime(order, fields['start']), tuple(fields['times'])
            passes.append(
                RecordedTrial(
                    begins, fields['axis'], fields['model'], times, tuple(fields['speeds'])
                )
            )
        elif event.name == 'untested' and fields['axis'] in ALL_AXES:
            models = [model for model in _MODELS if model in fields['models']]
            omission = (fields['axis'], models, shortened(fields['reason']))
        elif event.name == 'figure':
            figures.append(RecordedFigure(**fields))
        elif event.name == 'no_figure':
            report.origin['no_figure'] = shortened(fields['reason'], 500)
        elif event.name == 'precision':
            report.origin['precision'] = 'reached' if fields['reached'] else 'out of time'
        elif event.name == 'exclude':
            axis = fields['axis'] if fields['axis'] in ALL_AXES else ''
            reason = shortened(fields['reason']) or 'excluded'
            exclusions.append(Exclusion(order, fields['start'], fields['end'], reason, axis))
        elif event.name == 'end' and end is None:
            end = moment
            report.origin['outcome'] = shortened(fields['outcome'])
            if fields['outcome'] != 'done':
                reason = shortened(fields['reason'] or 'no reason was recorded', 500).rstrip('.')
                report.warn('run', f'The run was aborted: {reason}. The data before that is used.')
    if end is None:
        report.origin['outcome'] = 'unfinished'
        report.warn('run', 'The run is unfinished: its bag stops before its end. Run it again.')
    return RecordedRun(
        start,
        validation,
        end,
        tuple(exclusions),
        setup,
        closed_loop,
        tuple(passes),
        omission,
        tuple(figures),
    )
