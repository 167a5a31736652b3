"""The code blocks of the manual, for the tests that run them."""

import re

from lab import ROOT


def page(name):
    return (ROOT / 'docs' / name).read_text(encoding='utf-8')


def blocks(name, language):
    return re.findall(rf'```{language}\n(.*?)```', page(name), re.S)


def example(path):
    """Return the example in development.md whose first line names this source file."""
    (found,) = (code for code in blocks('development.md', 'python') if f'# {path}\n' in code)
    return found
