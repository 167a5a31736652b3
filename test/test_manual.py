"""The manual's examples run, its links lead somewhere, and it lists every extension."""

import re

import pytest
from lab import ROOT
from manual import blocks, page

from sysid_ros.bases import BASES
from sysid_ros.cli.commands import COMMANDS
from sysid_ros.effects import EFFECTS
from sysid_ros.experiment.script import load_script
from sysid_ros.export import EXPORTERS
from sysid_ros.messages import TYPES

PAGES = [ROOT / 'README.md', *sorted((ROOT / 'docs').glob('*.md'))]


def anchors(path):
    headings = re.findall(r'^#+ (.*)', path.read_text(encoding='utf-8'), re.M)
    return {re.sub(r'[^\w -]', '', one.lower()).replace(' ', '-') for one in headings}


@pytest.mark.parametrize('path', PAGES, ids=lambda path: path.name)
def test_links_resolve(path):
    links = re.findall(r'\]\((?!https?:)([^)# ]*)#?([^) ]*)\)', path.read_text(encoding='utf-8'))
    targets = [(path.parent / name if name else path, anchor) for name, anchor in links]
    assert [
        f'{target.name}#{anchor}'
        for target, anchor in targets
        if not target.exists() or (anchor and anchor not in anchors(target))
    ] == []


@pytest.mark.parametrize(
    ('pages', 'names'),
    [
        ('model.md', list(EFFECTS)),
        ('export.md', [one.name for one in EXPORTERS]),
        ('logs.md topics.md', [one.name for one in TYPES]),
        ('development.md', [one.name for one in BASES]),
        ('settings.md', list(COMMANDS)),
    ],
    ids=['effects', 'exporters', 'message types', 'bases', 'commands'],
)
def test_each_extension_has_a_table_row(pages, names):
    rows = '\n'.join(re.findall(r'^\|.*', '\n'.join(map(page, pages.split())), re.M))
    assert [name for name in names if not re.search(rf'`(sysid )?{name}[` ]', rows)] == []


def test_the_python_example_runs(capsys):
    exec(blocks('results.md', 'python')[0], {})
    assert capsys.readouterr().out.startswith('pass 1.8')


def test_the_script_example_loads(tmp_path):
    (tmp_path / 'mine.yaml').write_text(blocks('experiment.md', 'yaml')[0])
    assert len(load_script(str(tmp_path / 'mine.yaml')).parts['identify']) == 5
