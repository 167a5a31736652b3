"""Odometry that reports the mean velocity over a window, as ros2_control's controllers do."""

from sysid_ros.effects.definition import LONGEST_DELAY, Effect, FitSoFar, Guess, Stage


def _guesses(fit: FitSoFar) -> list[Guess]:
    """Return windows that take over half or all of the delay. Differenced poses have none."""
    step, delay = fit.series.step, fit.model.delay
    shares = () if fit.series.has_step_means else (0.5, 1.0)
    return [Guess(step + 2 * share * delay, delay=(1 - share) * delay) for share in shares]


ROLLING_MEAN = Effect(
    name='rolling-mean',
    key='odometry_window',
    label='odometry window',
    unit='s',
    meaning='reports a rolling mean of its velocity, whose lag is not counted as its own',
    acts_on=Stage.ODOMETRY,
    neutral=None,
    bounds=lambda series: (series.step, series.step + LONGEST_DELAY),
    scale=lambda _, value: value,
    guesses=_guesses,
    exported_as='velocity window',
    is_linear=True,
)

EFFECTS = (ROLLING_MEAN,)
