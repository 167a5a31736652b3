"""Saving a ranking's models, its JSON document and its report."""

import json
from pathlib import Path

from sysid_ros.documents import write_atomically
from sysid_ros.identify import Model
from sysid_ros.report.ranking.page import render
from sysid_ros.report.ranking.records import Ranking, document
from sysid_ros.store.folders import REPORT

RANKING = 'ranking.json'
ENTRIES = ('models', RANKING, REPORT)


def save(folder: Path, name: str, rankings: list[Ranking], notes: list[str]) -> str:
    """Write the models, the figures and the report, and return a sentence that says where."""
    # The slow part comes first, so that Ctrl-C leaves no half of a result in the way of a rerun.
    page, report_note = None, f'Report: {folder / REPORT}'
    try:
        page = render(name, rankings, notes)
    except ImportError as error:
        report_note = f'No {REPORT} was written: {error}. Install matplotlib and jinja2.'
    except Exception as error:
        report_note = f'No {REPORT} was written: {error!r}.'
    for ranking in rankings:
        for entry in ranking.entries:
            if isinstance(entry.model, Model):
                entry.model.save(folder / str(ranking.file_of(entry)))
    write_atomically(folder / RANKING, json.dumps(document(rankings, notes, True), indent=2) + '\n')
    if page:
        write_atomically(folder / REPORT, page)
    return f'Saved the models and {RANKING} in {folder}. {report_note}'
