"""`sysid identify` on tables and on robots' logs."""

import json
import shlex

import numpy as np
import pytest
from scipy.io import savemat
from scipy.signal import lfilter

from sysid_ros import identify
from sysid_ros.cli.main import main
from sysid_ros.motion.model import AxisModel
from sysid_ros.progress import watched

SISO = ['--input', 'heat', '--output', 'temp']


@pytest.fixture
def run(capsys):
    def run(*words, status=0):
        assert main(['identify', *map(str, words), '--json']) == status
        printed = capsys.readouterr()
        return json.loads(printed.out) | {'text': printed.err}

    return run


@pytest.fixture
def no_report(monkeypatch):
    """Spare a test that saves models the time to draw their report."""
    monkeypatch.setattr('sysid_ros.workflows.ranking.saving.render', lambda *_: None)


def write(path, **columns):
    rows = np.column_stack(list(columns.values()))
    np.savetxt(path, rows, '%.10g', ',', header=','.join(columns), comments='')
    return path


def plant(samples=400, seed=0):
    """A resonance, about the operating point (5, 20)."""
    random = np.random.default_rng(seed)
    u = random.normal(size=samples).repeat(3)[:samples]
    y = lfilter([0, 0, 0.3], [1, -1.5, 0.8], u) + random.normal(0, 0.02, samples)
    return {'heat': u + 5, 'temp': y + 20}


def fits(result, index=0):
    return {one['method']: one['fit_percent'] for one in result['rankings'][index]['models']}


def robot(path, contrary=False):
    random = np.random.default_rng(0)
    times = np.cumsum(random.uniform(0.04, 0.06, 700))
    sent = random.uniform(-0.5, 0.5, 700).repeat(12)[:700]
    velocity = AxisModel(0.8, 0.3, 0.1).simulate(times, sent, times)
    if contrary:
        velocity = lfilter([0, -0.6, 0.7], [1, -1.5, 0.6], sent)  # it first goes the wrong way
    velocity = velocity + random.normal(0, 0.005, 700)
    velocity[100] = 90.0
    kept = (times < 12) | (times > 13)
    return write(path, time=times[kept], cmd_x=sent[kept], vel_x=velocity[kept])


def test_a_table_without_time_is_ranked_saved_and_reported(run, tmp_path):
    columns, out = plant(), tmp_path / 'out'
    table = write(tmp_path / '<b>.csv', heat=columns['heat'], **{'<i>temp': columns['temp']})
    result = run(table, '--input', 'heat', '--output', '2', '--out', out)
    ranking, scores = result['rankings'][0], list(fits(result).values())
    assert scores == sorted(scores, reverse=True)
    assert (len(scores), result['verdict'], ranking['doubts']) == (10, 'pass', [])
    assert scores[0] > 97
    assert min(scores) > 85
    assert (ranking['step'], ranking['training_samples'], ranking['scored_samples']) == (
        None,
        280,
        120,
    )
    assert json.loads((out / 'ranking.json').read_text())['rankings'] == result['rankings']
    best = identify.load(out / ranking['models'][0]['file'])
    free = best.simulate(columns['heat'] - ranking['input_offsets'][0]) + ranking['output_offsets']
    assert identify.fit_percent(columns['temp'][280:], free[280:, 0]) == pytest.approx(
        scores[0], abs=0.1
    )
    page = (out / 'report.html').read_text()
    assert all(
        title in page for title in ('Step response', 'Frequency response', 'Singular values')
    )
    assert not any(text in page for text in ('<i>', '<b>.csv', '://', '<script'))
    again = run(table, '--input', 'heat', '--output', '2', '--out', out, status=2)
    assert 'already holds' in again['text']


def next_step(text):
    start, _, line = text.splitlines()[-1].partition(' ')
    assert start == 'Next:'
    return line


@pytest.mark.usefixtures('no_report')
def test_the_next_steps_save_the_same_ranking_and_load_its_best_model(run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / 'ranking').touch()
    columns = plant()
    write(tmp_path / "it's $(x).csv", **{'-the heat': columns['heat'], 'temp': columns['temp']})
    words = '--input=-the heat', '--output', 'temp', '--held-out', 0.2, '--feedback', 'true'
    first = run("it's $(x).csv", *words, '--methods', 'n4sid,moesp')
    program, verb, *words = shlex.split(next_step(first['text']))
    assert (program, verb, words[-2:]) == ('sysid', 'identify', ['--out', 'ranking_2'])
    second, names = run(*words), {}
    assert fits(second) == fits(first)
    exec(next_step(second['text']), names)
    assert names['model'].method == next(iter(fits(first)))


@pytest.mark.parametrize(
    'methods', ['arx,n4sid', pytest.param('arx,output_error,n4sid', marks=pytest.mark.slow)]
)
def test_the_held_out_outputs_reach_no_fit_and_no_choice(run, tmp_path, methods):
    models = []
    for name, change in (('a', 0.0), ('b', np.arange(400) >= 280)):
        columns = plant()
        table = write(tmp_path / f'{name}.csv', heat=columns['heat'], temp=columns['temp'] + change)
        result = run(table, *SISO, '--methods', methods)
        ranking = result['rankings'][0]
        models.append(
            [{m['method']: m['settings'] for m in ranking['models']}, ranking['output_offsets']]
        )
    assert models[0] == models[1]


@pytest.mark.parametrize('drawn', [False, pytest.param(True, marks=pytest.mark.slow)])
def test_several_files_inputs_and_outputs(run, tmp_path, drawn):
    paths = []
    for seed in (0, 2):
        one, two = plant(300, seed), plant(300, seed + 1)
        columns = {'t [ms]': 20.0 * np.arange(300), 'a': one['heat'], 'b': two['heat']}
        paths.append(
            write(tmp_path / f'{seed}.csv', **columns, c=one['temp'], d=one['temp'] - two['temp'])
        )
    words = ['--input', 'a', '--input', 'b', '--output', 'c', '--output', 'd']
    words += (
        ['--methods', 'n4sid,arx', '--out', tmp_path / 'out'] if drawn else ['--methods', 'n4sid']
    )
    result = run(*paths, *words)
    assert result['rankings'][0]['step'] == pytest.approx(0.02)
    assert min(result['rankings'][0]['models'][0]['fits']) > 95
    assert 'in 2 experiments' in result['text']
    if drawn:
        assert 'of output 2 to input 2' in (tmp_path / 'out' / 'report.html').read_text()


def test_a_record_that_is_mostly_a_transient_gets_its_true_operating_point(run, tmp_path):
    u = np.random.default_rng(0).normal(1, 0.3, 300)
    table = write(tmp_path / 'a.csv', heat=u, temp=7 + lfilter([0, 0.02], [1, -0.98], u))
    ranking = run(table, *SISO, '--methods', 'arx')['rankings'][0]
    assert ranking['output_offsets'][0] - ranking['input_offsets'][0] == pytest.approx(7, abs=1e-3)


def test_forms_of_one_table_give_one_result(run, tmp_path):
    columns, times = plant(), 0.1 * np.arange(400)
    savemat(
        tmp_path / 'a.mat',
        {'t': times, 'heat': columns['heat'] / 2, 'k': 2, 'temp': columns['temp']},
    )
    savemat(tmp_path / 'd.mat', {'t': 1e3 * times, 'u': np.c_[times, columns['heat']], **columns})
    backwards = write(
        tmp_path / 'b.csv', time=times[::-1], **{k: v[::-1] for k, v in columns.items()}
    )
    german = write(tmp_path / 'c.csv', **columns)
    german.write_text(german.read_text().replace(',', ';').replace('.', ','))
    found = [
        fits(run(*words, '--output', 'temp', '--methods', 'arx'))['arx']
        for words in (
            (tmp_path / 'a.mat', '--input', 'k*heat'),
            (tmp_path / 'd.mat', '--input', 'u(:, 2)', '--time', 't [ms]', '--step', 0.1),
            (backwards, '--input', 'heat'),
            (german, '--input', 'heat', '--step', 0.1),
        )
    ]
    assert found == pytest.approx([found[0]] * 4, abs=1e-4)


def test_empty_cells_are_counted_and_a_gap_ends_an_experiment(run, tmp_path):
    columns = plant()
    columns['temp'][[50, *range(100, 120)]] = columns['heat'][31] = np.nan
    result = run(write(tmp_path / 'a.csv', **columns), *SISO, '--methods', 'output_error')
    assert fits(result)['output_error'] > 95
    assert 'in 2 experiments' in result['text']
    assert 'Rows left out (incomplete row): 21.' in result['notes']


def test_without_a_time_a_row_of_text_is_refused_unless_it_is_the_last(run, tmp_path):
    table = write(tmp_path / 'a.csv', **plant())
    rows = table.read_text().splitlines()
    table.write_text('\n'.join([*rows, 'Total,3']))
    assert run(table, *SISO, '--methods', 'arx')['notes'] == ['Rows left out (text): 1.']
    table.write_text('\n'.join([*rows[:9], 'about 5,20', *rows[10:]]))
    assert 'line 10: heat is no number' in run(table, *SISO, status=2)['reasons'][0]


def test_data_that_are_given_twice_do_not_score_their_own_fit_unnoticed(run, tmp_path):
    whole, copy = (write(tmp_path / name, **plant()) for name in ('a.csv', 'b.csv'))
    assert 'repeats the data of' in run(whole, copy, *SISO, status=2)['reasons'][0]
    part = write(tmp_path / 'c.csv', **{name: one[100:300] for name, one in plant().items()})
    result = run(whole, part, *SISO, '--methods', 'n4sid')
    assert result['verdict'] == 'warn'
    assert 'Warning: About 100% of the scored samples repeat fitted ones' in result['text']


def test_other_units_and_a_mark_for_a_missing_value_get_a_warning(run, tmp_path):
    one, two = plant(), plant(seed=1)
    one['temp'][[7, 8]] = -999
    paths = (
        write(tmp_path / 'a.csv', heat=one['heat'], **{'temp [C]': one['temp']}),
        write(tmp_path / 'b.csv', Heat=two['heat'], **{'temp [F]': two['temp']}),
    )
    named, stray = run(*paths, *SISO, '--methods', 'n4sid')['rankings'][0]['doubts']
    assert named.startswith('temp [F] in')
    assert '2, the first being -999' in stray


def test_inputs_that_hold_an_output_or_each_other_get_a_warning(run, tmp_path):
    table = write(tmp_path / 'a.csv', **plant(), volts=2 * plant()['heat'] + 1)
    words = (table, *SISO, '--methods', 'kernel_fir', '--feedback', 'false', '--input')
    assert 'The inputs heat, volts move together' in run(*words, 'volts')['text']
    assert 'heat*temp holds the output temp' in run(*words, 'heat*temp')['text']


@pytest.mark.usefixtures('no_report')
def test_a_model_of_the_controller_gets_a_warning_and_can_be_ruled_out(run, tmp_path):
    random, u, y = np.random.default_rng(0), np.zeros(600), np.zeros(601)
    for row, (aim, push) in enumerate(random.normal(size=(600, 2))):
        u[row] = aim - 2 * y[row]
        y[row + 1] = 0.5 * y[row] + 0.4 * u[row] + 0.4 * push
    words = (write(tmp_path / 'a.csv', heat=u, temp=y[:-1]), *SISO, '--methods', 'arx,n4sid')
    assert 'describe that controller' in run(*words)['text']
    assert not run(*words, '--feedback', 'false')['rankings'][0]['doubts']
    main(['identify', *map(str, words), '--feedback', 'true', '--out', str(tmp_path / 'out')])
    arx, n4sid = (identify.load(tmp_path / f'out/models/{one}.json') for one in ('arx', 'n4sid'))
    assert arx.step_response(2).ravel() == pytest.approx([0, 0.4], abs=0.05)
    assert not n4sid.D.any()


def test_a_table_at_a_slower_rate_is_used_and_scraps_are_counted(run, tmp_path):
    slow, times = plant(), np.arange(400.0)
    fast = {name: np.interp(np.arange(990) / 10, times, one) for name, one in plant(400, 1).items()}
    paths = (
        write(tmp_path / 'a.csv', time=np.arange(990) / 10, **fast),
        write(tmp_path / 'b.csv', time=times[:7], **plant(7, 2)),
        write(tmp_path / 'c.csv', time=times, **slow),
    )
    result = run(*paths, *SISO, '--methods', 'n4sid', '--held-out', 0.1)
    assert result['rankings'][0]['step'] == pytest.approx(1)
    assert 'in 2 experiments' in result['text']
    assert 'under 20 steps: 7.' in result['text']


def test_an_output_that_is_not_explained_does_not_hide_in_the_mean(run, tmp_path):
    twin = plant()['temp'] + np.random.default_rng(1).normal(0, 0.02, 400)
    table = write(tmp_path / 'a.csv', **plant(), twin=twin, other=plant(seed=1)['temp'])
    result = run(table, *SISO, '--output', 'twin', '--output', 'other', '--methods', 'n4sid')
    assert (fits(result)['n4sid'] > 50, result['verdict']) == (True, 'warn')
    assert 'much of other is unexplained' in result['text']


def test_progress_rises_from_the_read_to_the_last_method(run, tmp_path):
    seen = []
    with watched(lambda *update: seen.append(update)):
        run(robot(tmp_path / 'log.csv'), '--methods', 'n4sid')
    activities, shares = zip(*seen, strict=True)
    assert list(dict.fromkeys(activities)) == ['', 'Reading', 'Fitting x', 'Fitting n4sid']
    assert np.diff(shares).min() > -1e-12


def test_ctrl_c_while_the_report_is_drawn_leaves_nothing(run, tmp_path, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr('sysid_ros.workflows.ranking.saving.render', interrupt)
    table = write(tmp_path / 'a.csv', **plant())
    run(table, *SISO, '--methods', 'n4sid', '--out', tmp_path / 'out', status=3)
    assert not (tmp_path / 'out').exists()


def test_one_method_fails_alone(run, tmp_path, monkeypatch):
    monkeypatch.setattr(identify, 'moesp', lambda *_, **__: 1 / 0)
    result = run(write(tmp_path / 'a.csv', **plant()), *SISO, '--methods', 'moesp,n4sid')
    assert fits(result)['n4sid'] > 95
    assert fits(result)['moesp'] is None
    assert 'moesp: It failed through a bug' in result['text']


@pytest.mark.parametrize('contrary', [False, True])
def test_the_physical_model_wins_only_where_it_is_right(contrary, run, tmp_path):
    log = robot(tmp_path / 'log.csv', contrary)
    result = run(log, '--methods', 'output_error')
    found = fits(result)
    assert found['output_error'] > 88
    assert ('beats the physical model' in result['text']) == contrary
    verb = 'identify' if contrary else 'fit'
    assert shlex.split(next_step(result['text']))[:3] == ['sysid', verb, str(log)]
    assert found['physical'] < 85 if contrary else found['physical'] > 95
    assert 'Spikes that are left out' in result['text']
    assert 'in 2 experiments' in result['text']


@pytest.mark.slow
def test_a_physical_model_that_fails_its_checks_is_not_recommended(run, data):
    result = run(*sorted((data / 'robots' / 'cat_vehicle').glob('*.csv')), '--methods', 'arx')
    assert 'would not accept the physical model' in result['text']
    assert next_step(result['text']).startswith('sysid identify ')


def test_the_turtlebot_is_scored_as_sysid_fit_scores_it(run, data):
    import sysid_ros

    bag = next((data / 'robots' / 'turtlebot3').glob('rosbag2*'))
    own = sysid_ros.fit(sysid_ros.read_log(bag), axes=['yaw']).axes['yaw'].fit_percent
    found = fits(run(bag, '--axes', 'yaw', '--methods', 'n4sid'))
    assert found['physical'] == pytest.approx(own, abs=0.5)
    assert found['n4sid'] > 70


@pytest.mark.parametrize(
    ('words', 'message'),
    [
        ([], 'name its columns with --input and --output'),
        (['--output', 'results'], 'The folder to save in is --out'),
        (['--input', 'heat', '--output', 'tmp'], 'no column tmp. Its columns of numbers are heat'),
        (['--input', 'heat', '--output', '1'], 'chosen twice'),
        (['--input', 'level', '--output', 'temp'], 'level never changes'),
        ([*SISO, '--axes', 'x'], "is for a robot's log"),
        (['--feedback', 'true'], 'is for --input columns'),
        ([*SISO, '--methods', 'arz'], "'arz' is no method"),
        ([*SISO, '--methods', 'physical'], "Only a robot's log"),
        ([*SISO, '--held-out', '0.9'], 'Too little data: 40 samples to fit'),
        ([*SISO, '--time', 'level'], 'does not tell the rows apart'),
    ],
)
def test_bad_input_is_explained(words, message, run, tmp_path):
    table = write(tmp_path / 'a.csv', **plant(), level=np.ones(400))
    assert message in run(table, *words, status=2)['reasons'][0]


def test_unrelated_columns_fail(run, tmp_path):
    heat, noise = np.random.default_rng(0).normal(size=(2, 400))
    table = write(tmp_path / 'a.csv', heat=heat, temp=np.cumsum(noise + 0.5))
    result = run(table, *SISO, '--methods', 'kernel_fir', status=1)
    assert result['verdict'] == 'fail'
    assert 'No model predicts' in result['text']
