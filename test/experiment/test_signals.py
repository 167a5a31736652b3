from pathlib import Path

import numpy as np
import pytest
from precision_runs import run, script

from sysid_ros.experiment.moves import Design, Move
from sysid_ros.experiment.script import load_script

STEP = 0.02


def sampled(folder, block, seconds, seed='0', step=STEP):
    """The block's levels, in the middle of each step."""
    times, levels, start = np.arange(step / 2, seconds, step), [], 0.0
    for move in load_script(script(folder, block)).moves('identify', seed):
        inside = times[(times >= start) & (times < start + move.seconds)]
        levels += [move.level(time - start) for time in inside]
        if (start := start + move.seconds) > seconds:
            return np.array(levels)
    raise AssertionError


def test_the_sample_has_every_signal_for_its_time():
    sample = load_script(str(Path(__file__).parent / 'samples' / 'format_1_signals.yaml'))
    moves, seconds = sample.moves('identify', '0'), {}
    while not isinstance(move := next(moves), Design):
        if isinstance(move, Move):
            seconds[move.kind] = seconds.get(move.kind, 0) + move.seconds
    assert seconds == pytest.approx({'prbs': 4, 'chirp': 5, 'multisine': 5, 'noise': 3})
    assert (move, next(moves)) == (Design('A', 3), Design('D', 3))


@pytest.mark.parametrize('order', range(3, 11))
def test_a_prbs_has_a_flat_spectrum(tmp_path, order):
    length = 2**order - 1
    bits = sampled(tmp_path, f'prbs: {{time: 3000, bit: 1, order: {order}}}', length, step=1)
    assert np.abs(np.fft.rfft(bits)[1:]) ** 2 == pytest.approx(length + 1)


def test_a_chirp_spends_as_long_in_each_octave(tmp_path):
    levels = sampled(tmp_path, 'chirp: {time: 60, band: [0.5, 4], size: 0.7}', 59.99)
    turns = [np.count_nonzero(np.diff(np.sign(part))) for part in np.array_split(levels, 3)]
    assert turns == pytest.approx(np.array((1, 2, 4)) * 20 / np.log(2), abs=1.5)
    assert np.abs(levels).max() == pytest.approx(0.7, abs=1e-3)


def test_a_multisine_has_equal_tones_and_a_low_peak(tmp_path):
    levels = sampled(tmp_path, 'multisine: {time: 30, band: [0.1, 1.6], tones: 5}', 10)
    sizes = np.abs(np.fft.rfft(levels)) / 250
    assert np.flatnonzero(sizes > 0.01).tolist() == [1, 2, 4, 8, 16]
    assert sizes[sizes > 0.01] == pytest.approx(sizes[1], rel=0.01)
    assert 0.97 < np.abs(levels).max() <= 1
    assert levels.std() > 0.42


def test_noise_has_its_cutoff_and_its_size(tmp_path):
    levels = sampled(tmp_path, 'noise: {time: 600, cutoff: 0.8, size: 0.6}', 500)
    assert np.abs(levels).max() == 0.6
    assert levels.std() == pytest.approx(0.29, rel=0.05)
    assert np.corrcoef(levels[10:], levels[:-10])[0, 1] == pytest.approx(np.exp(-1), abs=0.05)


@pytest.mark.parametrize('kind', ['prbs', 'multisine', 'noise'])
def test_a_signal_follows_the_seed(tmp_path, kind):
    first, again, other = (sampled(tmp_path, f'{kind}: {{time: 9}}', 5, seed) for seed in '001')
    assert first.tolist() == again.tolist() != other.tolist()


def test_what_is_left_of_a_curve_goes_on_where_it_was(tmp_path):
    move = next(load_script(script(tmp_path, 'chirp: {time: 2}')).moves('identify', '0'))
    assert move.after(0.2).until(0.2).level(0.1) == pytest.approx(move.level(0.3))


def test_the_robot_gets_the_curve(tmp_path):
    block = 'chirp: {time: 6}'
    sent = np.array(run(script=script(tmp_path, block), duration=15).commands)[:, 0]
    wanted = 0.2 * sampled(tmp_path, block, 5.9)
    windows = np.lib.stride_tricks.sliding_window_view(sent, len(wanted))
    assert np.abs(windows - wanted).max(axis=1).min() < 0.03  # half a step at 2 Hz
