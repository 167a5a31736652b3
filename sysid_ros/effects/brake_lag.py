"""Another time constant while the robot slows down."""

from sysid_ros.effects.definition import LAG_BOUNDS, Effect, FitSoFar, Guess, Stage


def _guesses(fit: FitSoFar) -> list[Guess]:
    lag = fit.model.time_constant
    return [Guess(lag * share, time_constant=lag / share) for share in (0.6, 1.5)]


BRAKE_LAG = Effect(
    name='brake-lag',
    key='brake_time_constant',
    label='braking lag',
    unit='s',
    meaning='has another time constant when slowing',
    acts_on=Stage.VELOCITY,
    neutral=None,
    bounds=lambda _: LAG_BOUNDS,
    scale=lambda _, value: value,
    guesses=_guesses,
    exported_as=None,
    longest_stop='high',
)

EFFECTS = (BRAKE_LAG,)
