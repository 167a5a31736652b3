"""Checks of how well the model predicts held-out data, which its fit did not see."""

import math
from collections.abc import Callable
from typing import Protocol

from sysid_ros.bases.wording import integral_unit
from sysid_ros.motion.checks.spec import CheckSpec, Outcome, pass_or_warn, untested
from sysid_ros.motion.validation.holdout import HoldoutData
from sysid_ros.motion.validation.horizon import POSITION_STEPS
from sysid_ros.verdict import Verdict


class HasHoldout(Protocol):
    """The part of `Evidence` that these checks read, which a stored model on a new log has too."""

    @property
    def validation(self) -> HoldoutData | None: ...
    @property
    def unit(self) -> str: ...


def _free_run(evidence: HasHoldout) -> Outcome:
    if (holdout := evidence.validation) is None:
        return pass_or_warn(
            'The model is untested: the command changes too seldom to hold part of the log out',
            True,
            'Record more starts and stops.',
        )
    score = holdout.held_out
    if not score.fit_percent > 0:
        return Outcome(
            Verdict.FAIL,
            'On held-out data the model is no better than the mean velocity. Check that the robot '
            'obeyed its commands to the end of the log, and use larger ones.',
        )
    cause = 'noise' if holdout.training_fit.noise.process else "the sensor's noise"
    return pass_or_warn(
        f'A free run on held-out data fits {score.fit_percent:.0f} %, with an error of '
        f'{score.free_run:.2g} {evidence.unit} where {cause} gives {holdout.noise_floor:.2g}',
        score.fit_percent < 70 and score.free_run > 2 * holdout.noise_floor,
        'Treat predictions as rough, and look for limits, slip or a changing load.',
    )


def _one_step(holdout: HoldoutData, unit: str) -> Outcome:
    score, dt, fitted = holdout.held_out, holdout.dt, holdout.training_fit.one_step
    if not math.isfinite(score.one_step + fitted):
        return untested(f'no held-out stretch lasts {dt:g} s')
    return pass_or_warn(
        f'The error {max(dt, holdout.unseen.step):.3g} s ahead is {score.one_step:.2g} {unit} on '
        f'held-out data and {fitted:.2g} on the fitted',
        score.one_step > max(2 * fitted, 0.15 * score.std),
        'The robot behaves differently in the held-out part: calibrate on commands like those.',
    )


def _position(holdout: HoldoutData, unit: str) -> Outcome:
    score, length, seconds = holdout.held_out, integral_unit(unit), POSITION_STEPS * holdout.dt
    if not math.isfinite(score.position):
        return untested(f'no held-out stretch lasts {seconds:g} s')
    return pass_or_warn(
        f'After {POSITION_STEPS} steps ({seconds:g} s) the position is off by '
        f'{score.position:.2g} {length}, in {score.travelled:.2g} {length} travelled',
        score.position > max(0.25 * score.travelled, 2.5 * holdout.position_floor),
        'Predict over shorter horizons, and look for slip or an offset.',
    )


def _nominal(holdout: HoldoutData, _: str) -> Outcome | None:
    score, nominal = holdout.held_out, holdout.nominal
    if nominal is None:
        return None
    return pass_or_warn(
        f'On held-out data the nominal values fit {nominal.fit_percent:.0f} %, and the fitted '
        f'ones {score.fit_percent:.0f} %',
        score.free_run > max(1.5 * nominal.free_run, nominal.free_run + 0.05 * score.std),
        'The nominal values predict better: keep them, and calibrate again for longer.',
    )


def _extrapolation(evidence: HasHoldout) -> Outcome | None:
    """Say whether the held-out commands are like those that the scored model was fitted to."""
    if (holdout := evidence.validation) is None:
        return None
    if holdout.extrapolated_share < 0.02:
        return pass_or_warn('The held-out commands lie within those that were fitted')
    known, used, score = holdout.training_fit.commands, holdout.unseen.commands(), holdout.held_out
    ends = (float(used.min()), float(used.max()), known.low, known.high)
    ranges = '{:.3g} to {:.3g}, against {:.3g} to {:.3g}'.format(*(round(e, 9) + 0.0 for e in ends))
    return pass_or_warn(
        f'{holdout.extrapolated_share:.0%} of the held-out commands lie outside what was fitted: '
        f'they span {ranges}',
        score.free_run > max(1.5 * holdout.training_fit.free_run, 0.15 * score.std),
        'The model predicts worse there, and its structure was chosen without them. Record the '
        'whole range from the start.',
    )


def _if_scored(
    run: Callable[[HoldoutData, str], Outcome | None],
) -> Callable[[HasHoldout], Outcome | None]:
    """Restrict a check to models whose free run on held-out data beats the mean."""

    def restricted(evidence: HasHoldout) -> Outcome | None:
        holdout = evidence.validation
        return run(holdout, evidence.unit) if holdout and holdout.held_out.fit_percent > 0 else None

    return restricted


EXTRAPOLATION = CheckSpec('extrapolation', _extrapolation)
CHECKS = (
    CheckSpec('free_run', _free_run, essential=True),
    CheckSpec('one_step', _if_scored(_one_step)),
    CheckSpec('position', _if_scored(_position)),
    CheckSpec('nominal', _if_scored(_nominal)),
    EXTRAPOLATION,
)
