"""Fitting each of a fleet's logs, and finding the robots that differ from the rest."""

import os
from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from dataclasses import asdict
from pathlib import Path
from typing import Any

from sysid_ros.bases import ALL_AXES
from sysid_ros.data.estimate import Estimate
from sysid_ros.errors import InputError
from sysid_ros.motion.calibration import now
from sysid_ros.motion.fleet_outliers import find_outliers
from sysid_ros.progress import stage
from sysid_ros.verdict import Verdict, worst
from sysid_ros.workflows.fleet.job import Job, Outcome
from sysid_ros.workflows.fleet.result_cache import FORMAT, ResultCache, fingerprint

Runner = Callable[[Sequence[Job]], Generator[tuple[Job, Outcome], None, None]]
Document = dict[str, Any]

_TOLERANCES = {
    'steady_gain': 0.0,
    'response_time': 0.02,
}  # what is compared, and what is no difference
_FALSE_ALARM = 0.05  # of naming any robot in a fleet of like ones


def jobs_for(logs: Sequence[str], sources: Document, arguments: Document) -> list[Job]:
    """Return a job for each log. One that is named twice, by any path, is fitted once."""
    jobs: dict[str, Job] = {}
    columns = sources.get('columns') or []
    if len(columns) not in (0, 1, len(logs)):
        raise InputError('Give --columns once for each log, in their order, or once for all.')
    for place, log in enumerate(logs):
        own = sources | {'columns': [columns[place]]} if len(columns) > 1 else sources
        # Links are kept, since they may be what a worker has too.
        path = Path(log).resolve() if '..' in Path(log).parts else Path(log).absolute()
        jobs.setdefault(os.path.realpath(path), Job(str(path), own, arguments))
    return list(jobs.values())


def fit_fleet(
    name: str, jobs: Sequence[Job], runner: Runner, cache: ResultCache | None
) -> Document:
    """Return the fleet's document. Logs that `cache` lacks are fitted, and stored as they end."""
    digests = {job.path: fingerprint(job) if cache else None for job in jobs}
    cached = {job.path: cache.load(job, digests[job.path]) for job in jobs} if cache else {}
    outcomes = {path: outcome for path, outcome in cached.items() if outcome}
    reused = set(outcomes)

    def report_progress() -> None:
        share = len(outcomes) / len(jobs)
        with stage(share, share, f'{len(outcomes)} of {len(jobs)} logs'):
            pass

    report_progress()
    with closing(runner([job for job in jobs if job.path not in reused])) as ended:
        for job, outcome in ended:
            if cache:
                cache.store(job, digests[job.path], outcome)
            outcomes[job.path] = outcome
            report_progress()

    root = os.path.commonpath([Path(job.path).parent for job in jobs])
    entries: list[Document] = []
    for job in jobs:
        result = outcomes[job.path].get('calibration')
        entries.append(
            {
                'name': os.path.relpath(job.path, root),
                'path': job.path,
                'verdict': result['verdict'] if result else 'fail',
                'error': outcomes[job.path].get('error'),
                'apart': [],
                'reused': job.path in reused,
                'file': str(cache.path_of(job)) if cache and result else None,
                'calibration': result,
            }
        )
    axes = {axis: found for axis in ALL_AXES if (found := _compare(entries, axis))}
    for entry in entries:
        if entry['apart'] and entry['verdict'] == 'pass':
            entry['verdict'] = 'warn'
    return {
        'format': FORMAT,
        'name': name,
        'created': now(),
        'verdict': worst(Verdict(entry['verdict']) for entry in entries).value,
        'axes': axes,
        'logs': entries,
    }


def _compare(entries: Sequence[Document], axis: str) -> Document:
    """Return the fleet's centre and spread on an axis, and mark each outlier's `apart`."""
    fitted = [
        (entry, own)
        for entry in entries
        if entry['calibration']
        and (own := entry['calibration']['axes'].get(axis))
        and own['verdict'] != 'fail'
    ]
    if not fitted:
        return {}
    axes = {
        axis for entry in entries if entry['calibration'] for axis in entry['calibration']['axes']
    }
    summary: Document = {'count': len(fitted)}
    for key, tolerance in _TOLERANCES.items():
        estimates = [_estimate(own[key]) for _, own in fitted]
        found = find_outliers(estimates, _FALSE_ALARM / len(axes) / len(_TOLERANCES), tolerance)
        summary[key] = found and {k: v for k, v in asdict(found).items() if k != 'apart'}
        for place, apart in enumerate(found.apart if found else ()):
            if found and apart:
                relative = estimates[place].value / found.centre - 1
                fitted[place][0]['apart'].append(
                    {'axis': axis, 'quantity': key, 'relative': relative}
                )
    return summary


def _estimate(fields: Document) -> Estimate:
    low, high = fields['low'], fields['high']
    return Estimate(fields['value'], low or 0.0, float('inf') if high is None else high)
