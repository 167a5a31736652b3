"""Each message that docs/troubleshooting.md quotes is one that the source can print."""

import ast
import re

from lab import ROOT


def strings(source):
    """Return the string literals and the fixed parts of the f-strings, without the docstrings."""
    nodes = list(ast.walk(ast.parse(source)))
    docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
    literals = (node for node in nodes if isinstance(node, ast.Constant) and node not in docstrings)
    return [node.value for node in literals if isinstance(node.value, str)]


def message_cells():
    """Return the first cell of each row of the tables whose first column is Message."""
    page = (ROOT / 'docs' / 'troubleshooting.md').read_text(encoding='utf-8')
    tables = re.findall(r'^\| Message \|.*\n\|[-|]+\n((?:\|.*\n)+)', page, re.M)
    assert len(tables) == page.count('| Cause |') > 0
    return [row.split('|')[1] for table in tables for row in table.splitlines()]


def test_every_row_quotes_a_message():
    assert [cell for cell in message_cells() if not re.search('`[^`]+`', cell)] == []


def test_every_quoted_fragment_is_in_a_string_of_the_source():
    files = [*(ROOT / 'sysid_ros').rglob('*.py'), ROOT / 'tools' / 'check_python.py']
    text = '\n'.join(one for file in files for one in strings(file.read_text(encoding='utf-8')))
    fragments = [one for cell in message_cells() for one in re.findall('`([^`]+)`', cell)]
    assert [fragment for fragment in fragments if fragment not in text] == []


def test_a_docstring_or_a_comment_does_not_count_as_a_message():
    source = '"""Docstring."""\nerror = f"No odometry on {topic}" " yet."  # comment\n'
    assert strings(source) == ['No odometry on ', ' yet.']
