"""A run that stops itself, on the built-in robot over real DDS."""

import pytest

import sysid_ros

pytest.importorskip('rclpy', reason='rclpy is not installed')


@pytest.mark.slow
def test_a_run_predicts_its_precision_and_ends_when_it_has_it(lab, tmp_path):
    run = lab.sysid('calibrate', 'precision:=0.1', 'axes:=x', '--out', tmp_path / 'run')
    assert run.wait() == 0, run.output
    for words in ('Expected on x: steady gain to ±', 'should take', 'The precision is reached'):
        assert words in run.output
    result = sysid_ros.load(tmp_path / 'run')
    x, log = result.axes['x'], sysid_ros.read_log(tmp_path / 'run' / 'bag')
    assert result.log['origin']['precision'] == 'reached'
    assert {check.name: check.verdict for check in x.checks}['target'] == 'pass'
    assert x.response_time.value == pytest.approx(0.1318, rel=0.15)
    assert x.fit_percent > 60
    assert sum(part.times[-1] - part.times[0] for part in log.segments) < 25
