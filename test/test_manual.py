"""The manual's examples run, and its links lead somewhere."""

import re

import pytest
from lab import ROOT

from sysid_ros.experiment.script import load_script

PAGES = [ROOT / 'README.md', *sorted((ROOT / 'docs').glob('*.md'))]


def blocks(page, language):
    return re.findall(rf'```{language}\n(.*?)```', (ROOT / 'docs' / page).read_text(), re.S)


@pytest.mark.parametrize('page', PAGES, ids=lambda page: page.name)
def test_links_resolve(page):
    links = re.findall(r'\]\((?!https?:|#)([^)# ]+)[)#]', page.read_text())
    assert [link for link in links if not (page.parent / link).exists()] == []


def test_the_python_example_runs(capsys):
    exec(blocks('results.md', 'python')[0], {})
    assert capsys.readouterr().out.startswith('pass 1.8')


def test_the_example_of_an_effect_prints_what_it_says(capsys):
    exec(blocks('effects.md', 'python')[0], {})
    assert capsys.readouterr().out == '[0.5]\n'


def test_the_script_example_loads(tmp_path):
    (tmp_path / 'mine.yaml').write_text(blocks('scripts.md', 'yaml')[0])
    assert len(load_script(str(tmp_path / 'mine.yaml')).parts['identify']) == 5
