import numpy as np
import pytest

from sysid_ros.errors import InputError
from sysid_ros.identify import RecursiveLeastSquares


@pytest.mark.parametrize('forgetting', [1.0, 0.99, 0.9])
@pytest.mark.parametrize('size', [1, 2, 8])
def test_equals_exponentially_weighted_least_squares(size, forgetting):
    rng = np.random.default_rng(size)
    phi = rng.standard_normal((500, size))
    y = phi @ rng.standard_normal(size) + 0.1 * rng.standard_normal(500)
    rls = RecursiveLeastSquares(size, forgetting=forgetting)
    history = rls.run(phi, y)

    for n in (20, 100, 500):
        weighted = phi[:n].T * forgetting ** np.arange(n)[::-1]
        information = weighted @ phi[:n] + forgetting**n * np.eye(size) / 1e8
        exact = np.linalg.solve(information, weighted @ y[:n])
        np.testing.assert_allclose(history[n - 1], exact, rtol=0, atol=1e-9)
    np.testing.assert_allclose(rls.covariance, np.linalg.inv(information), rtol=0, atol=1e-9)
    roots = forgetting ** (np.arange(500)[::-1] / 2)
    without_prior = np.linalg.lstsq(phi * roots[:, None], y * roots, rcond=None)[0]
    np.testing.assert_allclose(rls.theta, without_prior, rtol=0, atol=1e-9)


def updated(rls, phi, y):
    rls.update(phi, y)
    return rls.theta


def test_update_and_run_agree():
    rng = np.random.default_rng(0)
    phi, y = rng.standard_normal((50, 2)), rng.standard_normal(50)
    single = RecursiveLeastSquares(2, forgetting=0.95)
    steps = [updated(single, row.tolist(), target) for row, target in zip(phi, y, strict=True)]
    np.testing.assert_array_equal(steps, RecursiveLeastSquares(2, forgetting=0.95).run(phi, y))


def test_a_firm_start_holds_against_one_sample():
    rls = RecursiveLeastSquares(1, theta=[3.0], covariance=1.0)
    assert updated(rls, [1.0], 5.0) == pytest.approx([4.0])


@pytest.mark.parametrize('phi', [pytest.param((0.0, 0.0), marks=pytest.mark.slow), (1.0, 0.5)])
def test_stays_finite_without_excitation_and_learns_after(phi):
    rls = RecursiveLeastSquares(2, forgetting=0.8)
    rls.run(np.tile(phi, (8000, 1)), np.full(8000, np.dot(phi, (2.0, -1.0))))
    assert np.abs(rls.covariance).max() < 1e13
    rows = np.random.default_rng(0).standard_normal((100, 2))
    assert rls.run(rows, rows @ (2.0, -1.0))[-1] == pytest.approx([2.0, -1.0])


@pytest.mark.parametrize(
    ('call', 'message'),
    [
        (lambda: RecursiveLeastSquares(0), 'size'),
        (lambda: RecursiveLeastSquares(2, forgetting=1.1), 'forgetting'),
        (lambda: RecursiveLeastSquares(2).update([1.0], 1.0), 'phi has 1'),
        (lambda: RecursiveLeastSquares(2).update([1.0, 1.0], np.nan), 'finite'),
        (lambda: RecursiveLeastSquares(2).run(np.ones((2, 5)), np.ones(5)), 'shape'),
    ],
)
def test_refuses_bad_input(call, message):
    with pytest.raises(InputError, match=message):
        call()


def one_by_one(rls, phi, y):
    return np.array([updated(rls, row, target) for row, target in zip(phi, y, strict=True)])


@pytest.fixture
def single_steps(monkeypatch):
    """Count the samples that `run` does not take in blocks."""
    calls, update = [], RecursiveLeastSquares.update
    monkeypatch.setattr(
        RecursiveLeastSquares, 'update', lambda *given: calls.append(1) or update(*given)
    )
    return calls


@pytest.mark.parametrize(('size', 'forgetting'), [(1, 1.0), (2, 0.99), (2, 0.6), (8, 0.95)])
def test_a_long_run_goes_in_blocks_with_the_same_result(size, forgetting, single_steps):
    rng = np.random.default_rng(size)
    phi = rng.standard_normal((3000, size)) * 10.0 ** rng.integers(-1, 2, size)
    y = phi @ rng.standard_normal(size) + rng.standard_normal(3000)
    whole, single = (RecursiveLeastSquares(size, forgetting, theta=np.ones(size)) for _ in 'ab')
    history = whole.run(phi, y)
    assert len(single_steps) < 600
    np.testing.assert_allclose(history, one_by_one(single, phi, y), rtol=1e-9, atol=1e-9)
    np.testing.assert_allclose(whole.covariance, single.covariance, rtol=1e-8)


@pytest.mark.parametrize('size', [2, 3])
@pytest.mark.parametrize('trouble', ['collinear', 'rest', 'spike'])
def test_a_run_falls_back_to_single_steps_where_blocks_would_be_wrong(trouble, size, single_steps):
    rng = np.random.default_rng(0)
    phi = rng.standard_normal((5000, size))
    RecursiveLeastSquares(size, 0.97).run(phi, phi[:, 0])
    usual = len(single_steps)
    single_steps.clear()
    if trouble == 'collinear':
        phi[1000:2500, 1] = phi[1000:2500, 0] * (1 + 1e-6 * rng.standard_normal(1500))
    elif trouble == 'rest':
        phi[1000:2500] = 0.0
    else:
        phi[1000:2500:100] *= 1e7
    y = phi @ np.arange(1, size + 1) + 0.01 * rng.standard_normal(5000)
    history = RecursiveLeastSquares(size, 0.97).run(phi, y)
    assert usual + 15 <= len(single_steps) < 3500
    expected = one_by_one(RecursiveLeastSquares(size, 0.97), phi, y)
    np.testing.assert_allclose(history, expected, rtol=1e-6, atol=1e-6)


@pytest.mark.parametrize(
    'phi', [[1.0, np.nan], [np.inf, 0.0], [1.0, 2.0, 3.0], [[1.0], [2.0]], [1j, 1], ['a', 'b'], 1.0]
)
def test_a_refused_sample_changes_nothing(phi):
    rls = RecursiveLeastSquares(2)
    before = updated(rls, np.array([1.0, 2.0]), 3.0), rls.covariance
    with pytest.raises(InputError, match='phi'):
        rls.update(np.array(phi), 1.0)
    np.testing.assert_array_equal(rls.theta, before[0])
    np.testing.assert_array_equal(rls.covariance, before[1])
