"""The command `sysid fit --each`, which fits and compares a fleet's logs."""

import argparse
import json
import logging
import os
import sys
from functools import partial
from pathlib import Path
from typing import Any

from sysid_ros.cli.display import show_document
from sysid_ros.cli.log_options import log_options
from sysid_ros.cli.progress import showing_progress
from sysid_ros.documents import write_atomically
from sysid_ros.motion.options import Options
from sysid_ros.report import next_step
from sysid_ros.report.fleet import fleet_lines
from sysid_ros.store.folders import REPORT, cannot_write
from sysid_ros.text import printable
from sysid_ros.workflows.fleet.cluster import on_cluster
from sysid_ros.workflows.fleet.fitting import Document, Runner, fit_fleet, jobs_for
from sysid_ros.workflows.fleet.local import on_cores
from sysid_ros.workflows.fleet.result_cache import DOCUMENT, ResultCache


def run_fleet(options: argparse.Namespace, given: dict[str, Any]) -> int:
    """Fit each log by itself, compare the results, and with `out` keep them."""
    out, name = given.pop('out', None), given.pop('name', None)
    sources = log_options(options, given)
    Options.of({}, **given)  # settings that clash are refused once, and not for every log
    cache = ResultCache(Path(out)) if out else None
    logs = [log for log in options.logs if not cache or not cache.is_own_path(log)]
    runner: Runner = on_cores
    notes: set[str] = set()
    if options.scheduler is not None:
        logging.disable()  # Dask logs tracebacks for what is said here in one line
        runner = partial(on_cluster, address=options.scheduler, say=_say, notes=notes)
    jobs = jobs_for(logs or options.logs, sources, given)
    with showing_progress(lines=True):
        fleet = fit_fleet(name or 'the fleet', jobs, runner, cache)
    flags = {job.path: job.sources | given for job in jobs}
    lines = [*fleet_lines(fleet), *sorted(notes)]
    unread = all(log['error'] for log in fleet['logs'])
    if cache:
        nothing = 'No log could be read, so nothing was saved.'
        lines.append(nothing if unread else printable(_save(fleet, cache.folder)))
    lines.append(printable(f'Next: {_next_step(fleet, flags, out)}'))
    show_document(fleet, lines, options.json)
    return 2 if unread else int(fleet['verdict'] == 'fail')


def _next_step(fleet: Document, flags: dict[str, dict[str, Any]], out: str | None) -> str:
    """Return the line to paste next: fit the most doubtful log alone, or export a sound one."""
    logs = [log for log in fleet['logs'] if log['calibration'] or os.access(log['path'], os.R_OK)]
    if not logs:
        return next_step.command(['fit', '--help'])
    log = max(
        logs, key=lambda x: (bool(x['apart']), x['verdict'] == 'fail', x['verdict'] == 'warn')
    )
    if out and log['verdict'] == 'pass':
        return next_step.command(
            next_step.on_logs('export', [Path(out, log['file'])], {'to': 'nav2'})
        )
    return next_step.command(next_step.on_logs('fit', [log['path']], flags[log['path']]))


def _say(text: str) -> None:
    print(printable(text), file=sys.stderr, flush=True)


def _save(fleet: Document, folder: Path) -> str:
    """Write fleet.json and the report, and return a sentence that says where."""
    from sysid_ros.report.page.fleet import render_fleet

    try:
        (folder / REPORT).unlink(missing_ok=True)  # an earlier one must not outlast its figures
    except OSError as error:
        raise cannot_write(folder, error, 'out') from None
    write_atomically(folder / DOCUMENT, json.dumps(fleet, indent=2))
    reused = sum(log['reused'] for log in fleet['logs'])
    text = f'Saved {folder / DOCUMENT}.'
    if reused:
        text = f'{reused} of {len(fleet["logs"])} logs were done already. {text}'
    try:
        write_atomically(folder / REPORT, render_fleet(fleet))
    except ImportError as error:
        return f'{text} No {REPORT} was written: {error}. Install matplotlib and jinja2.'
    return f'{text} Report: {folder / REPORT}'
