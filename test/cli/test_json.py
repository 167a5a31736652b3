"""`--json` gives one document, also when there is no result."""

import json

import pytest

from sysid_ros.cli.main import main


@pytest.mark.parametrize(
    ('line', 'reason'),
    [
        ('calibrate --json --max-speed -1', 'from 0.01 to 20'),
        ('calibrate max_sped:=1 --json', 'Did you mean max_speed?'),
        ('calibrate --json --radius', 'expected one argument'),
        ('fit --json missing.csv', 'missing.csv'),
    ],
)
def test_bad_input_gives_a_document_with_the_reason(capsys, line, reason):
    assert main(line.split()) == 2
    captured = capsys.readouterr()
    document = json.loads(captured.out)
    assert document['outcome'] == 'error'
    assert reason in document['reasons'][0]
    assert reason in captured.err
