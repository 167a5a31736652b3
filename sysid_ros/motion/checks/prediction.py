"""How well the model predicts data that its fit did not see."""

import math
from collections.abc import Iterator

from sysid_ros.motion.checks.evidence import check
from sysid_ros.motion.validation.holdout import HoldoutData
from sysid_ros.motion.validation.horizon import POSITION_STEPS
from sysid_ros.verdict import Check, Verdict


def held_out(tested: HoldoutData | None, unit: str) -> Iterator[Check]:
    if tested is None:
        yield check(
            'free_run',
            'The model is untested: the command changes too seldom to hold part of the log out',
            True,
            'Record more starts and stops.',
        )
        return
    score, dt = tested.held_out, tested.dt
    if not score.fit_percent > 0:
        yield Check(
            'free_run',
            Verdict.FAIL,
            'On held-out data the model is no better than the mean velocity. Check that the robot '
            'obeyed its commands to the end of the log, and use larger ones.',
        )
        return
    cause = 'noise' if tested.basis.noise.process else "the sensor's noise"
    yield check(
        'free_run',
        f'A free run on held-out data fits {score.fit_percent:.0f} %, with an error of '
        f'{score.free_run:.2g} {unit} where {cause} gives {tested.floor:.2g}',
        score.fit_percent < 70 and score.free_run > 2 * tested.floor,
        'Treat predictions as rough, and look for limits, slip or a changing load.',
    )
    if math.isfinite(score.one_step + tested.basis.one_step):
        yield check(
            'one_step',
            f'The error {max(dt, tested.unseen.step):.3g} s ahead is {score.one_step:.2g} {unit} '
            f'on held-out data and {tested.basis.one_step:.2g} on the fitted',
            score.one_step > max(2 * tested.basis.one_step, 0.15 * score.spread),
            'The robot behaves differently in the held-out part: calibrate on commands like those.',
        )
    else:
        yield check('one_step', f'Not tested: no held-out stretch lasts {dt:g} s')
    length, seconds = unit.removesuffix('/s'), POSITION_STEPS * dt
    if math.isfinite(score.position):
        yield check(
            'position',
            f'After {POSITION_STEPS} steps ({seconds:g} s) the position is off by '
            f'{score.position:.2g} {length}, in {score.travelled:.2g} {length} travelled',
            score.position > max(0.25 * score.travelled, 2.5 * tested.position_floor),
            'Predict over shorter horizons, and look for slip or an offset.',
        )
    else:
        yield check('position', f'Not tested: no held-out stretch lasts {seconds:g} s')
    if nominal := tested.nominal:
        yield check(
            'nominal',
            f'On held-out data the nominal values fit {nominal.fit_percent:.0f} %, and the fitted '
            f'ones {score.fit_percent:.0f} %',
            score.free_run > max(1.5 * nominal.free_run, nominal.free_run + 0.05 * score.spread),
            'The nominal values predict better: keep them, and calibrate again for longer.',
        )


def extrapolation(tested: HoldoutData | None) -> Iterator[Check]:
    """Say whether the held-out commands are like those that the scored model was fitted to."""
    if not tested:
        return
    known, used = tested.basis.commands, tested.unseen.commands()
    ends = (
        round(end, 9) + 0.0 for end in (float(used.min()), float(used.max()), known.low, known.high)
    )
    ranges = '{:.3g} to {:.3g}, against {:.3g} to {:.3g}'.format(*ends)
    if tested.beyond < 0.02:
        yield check('extrapolation', 'The held-out commands lie within those that were fitted')
        return
    yield check(
        'extrapolation',
        f'{tested.beyond:.0%} of the held-out commands lie outside what was fitted: they span '
        f'{ranges}',
        tested.held_out.free_run > max(1.5 * tested.basis.free_run, 0.15 * tested.held_out.spread),
        'The model predicts worse there, and its structure was chosen without them. Record the '
        'whole range from the start.',
    )
