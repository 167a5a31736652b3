"""How well a car's steering model predicts its turn rate, beside a bicycle model with no lag."""

import numpy as np

from sysid_ros.data.log import Array
from sysid_ros.motion.checks import Evidence
from sysid_ros.motion.estimation.series import Series
from sysid_ros.motion.steering.car_log import CarLog
from sysid_ros.verdict import Check, Verdict

TURN_RATE_CHECK = 'turn_rate'


def turn_rate_fits(car: CarLog, evidence: Evidence) -> tuple[float, float] | None:
    """Return the held-out fit in percent of both. Each is given the measured speed."""
    if not (evidence.validation and car.has_turn_rate):
        return None
    unseen, whole = evidence.validation.unseen, evidence.series.smooth
    training = whole.select((whole.times < unseen.times.min()) | (whole.times > unseen.times.max()))

    def rates(series: Series, angles: Array) -> Array:
        return car.geometry.turn_rates(car.speeds(series), angles)

    def bicycle(series: Series) -> Array:
        return np.asarray(car.speeds(series) * np.tan(series.commands().clip(-1.2, 1.2)))

    gain = np.linalg.lstsq(bicycle(training)[:, None], rates(training, training.values), None)[0]
    measured = rates(unseen, unseen.values)
    predictions = rates(unseen, unseen.predict(evidence.validation.training_fit.model))
    ours, theirs = (
        float(
            100 * (1 - np.linalg.norm(measured - one) / np.linalg.norm(measured - measured.mean()))
        )
        for one in (predictions, gain * bicycle(unseen))
    )
    return (ours, theirs) if np.isfinite(ours + theirs) else None


def turn_rate_checks(car: CarLog, evidence: Evidence) -> tuple[Check, ...]:
    """Return the check that states both fits, if there are held-out data."""
    if not (fits := turn_rate_fits(car, evidence)):
        return ()
    detail = (
        f'The held-out turn rate is fitted to {fits[0]:.1f} %, and to {fits[1]:.1f} % by a '
        'bicycle model with a fitted gain and no lag.'
    )
    return (Check(TURN_RATE_CHECK, Verdict.PASS, detail),)
