from itertools import islice
from pathlib import Path

import pytest

from sysid_ros import InputError
from sysid_ros.experiment.script import Move, Rest, load_script


def first(script, part, seed, count=40):
    return list(islice(script.moves(part, seed), count))


def test_a_script_of_format_1_gives_its_moves():
    script = load_script(str(Path(__file__).parent / 'samples' / 'format_1.yaml'))
    assert first(script, 'identify', '0', 5) == [
        Move('steps', -1, -1, 2),
        Move('steps', 1, 1, 2),
        Rest(2),
        Move('ramps', 0, -1, 0.8),
        Move('ramps', -1, 0, 0.8),
    ]


@pytest.mark.parametrize('name', ['default', 'slow'])
def test_built_in_scripts_go_both_ways_and_follow_the_seed(name):
    script = load_script(name)
    moves = first(script, 'identify', '0')
    assert moves == first(script, 'identify', '0') != first(script, 'identify', '1')
    assert moves != first(script, 'validate', '0')
    for kind in ('steps', 'ramps', 'random'):
        levels = [move.end for move in moves if isinstance(move, Move) and move.kind == kind]
        assert -1 <= min(levels) < 0 < max(levels) <= 1


@pytest.mark.parametrize(
    ('entry', 'message'),
    [
        ('stpes: {levels: [1]}', 'Did you mean steps'),
        ('steps: {levels: [1.5]}', 'from -1 to 1'),
        ('steps: {levels: [1], hlod: 1}', 'Did you mean hold'),
        ('steps: [1, -1]', 'by name'),
        ('random: {hold: 1}', 'needs `time`'),
        ('random: {time: 1, hold: [2, 1]}', 'least, most'),
        ('rest', 'never moves'),
        ('random: {time: 1, size: 0}', 'never moves'),
        ('design: {time: 5, criterion: G}', 'one of A, D, E'),
        ('arcs: {pairs: [0.5, 0.5]}', 'levels of .x, yaw.'),
        ('arcs: {pairs: [[0.5, 2]]}', 'from -1 to 1'),
        ('arcs: {pairs: [[0.5, 0.5]]}', 'never moves an axis on its own'),
        ('design', 'needs `time`'),
        ('prbs: {time: 5, order: 2.5}', 'whole number from 3 to 10'),
        ('chirp: {time: 5, band: [1, 50]}', 'from 0.02 to 5'),
        ('multisine: {time: 5, tones: true}', 'whole number from 1 to 20'),
        ('noise: {time: 5, size: 0}', 'from 0.01 to 1'),
    ],
)
def test_a_bad_script_is_refused_with_the_place(tmp_path, entry, message):
    path = tmp_path / 'mine.yaml'
    path.write_text(f'identify:\n  - {entry}\nvalidate:\n  - steps: {{levels: [1]}}\n')
    with pytest.raises(InputError, match=f'identify.*{message}'):
        load_script(str(path))


def test_an_unknown_script_lists_the_built_in_ones():
    with pytest.raises(InputError, match='one of car, default, designed, slow'):
        load_script('defualt')
