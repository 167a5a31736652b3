import inspect
import re
import runpy

from lab import ROOT

from sysid_ros import identify


def test_the_example_finds_the_joint(capsys):
    runpy.run_path(str(ROOT / 'examples' / 'toolbox_linear.py'), run_name='__main__')
    printed = capsys.readouterr().out
    assert "Chosen: {'nb': 2, 'nf': 2, 'delay': 3}" in printed
    assert re.search(r'output_error .* pass', printed)
    assert 'Resonance: 3.2 Hz' in printed


def test_the_pages_example_prints_what_it_says(capsys):
    code = re.search(r'```python\n(.*?)```', (ROOT / 'docs' / 'toolbox.md').read_text(), re.S)[1]
    exec(code, {})
    assert capsys.readouterr().out == code.rpartition('# ')[2]


def test_the_reference_gives_every_argument_of_the_linear_methods():
    page = (ROOT / 'docs' / 'toolbox-reference.md').read_text()
    calls = dict(re.findall(r'^\| `(\w+)\((.*?)\)`', page, re.M))
    functions = {name: text for name, text in calls.items() if name in identify.__all__}
    assert len(functions) >= 17
    for name, text in functions.items():
        arguments = [part.partition('=')[0] for part in text.split(', ') if part != '*']
        assert arguments == list(inspect.signature(getattr(identify, name)).parameters)
