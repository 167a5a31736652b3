"""Initial models from which to fit an effect, given a fit that lacks it."""

from dataclasses import replace

from sysid_ros.effects import EFFECTS, are_exclusive, needs_full_command
from sysid_ros.effects.definition import Guess
from sysid_ros.motion.estimation.objective import AxisFit
from sysid_ros.motion.model import AxisModel

# A limit on speeding up hides one on slowing down, so these are also tried together.
PAIRS = tuple((name, effect.tried_with) for name, effect in EFFECTS.items() if effect.tried_with)


def initial_guesses(fit: AxisFit, names: tuple[str, ...]) -> list[AxisModel]:
    """Return models with one effect or a pair added, and without the effects that these exclude."""
    model, guesses = fit.model, EFFECTS[names[0]].guesses(fit)
    kept = {
        name: value
        for name, value in model.effects.items()
        if not any(are_exclusive(name, new) for new in names)
    }
    return [
        replace(
            model,
            time_constant=model.time_constant if lag is None else lag,
            delay=model.delay if delay is None else delay,
            effects=kept | dict.fromkeys(names, value),
            full_command=(model if needs_full_command(kept) else fit.series).full_command,
        )
        for value, lag, delay in (one if isinstance(one, Guess) else Guess(one) for one in guesses)
    ]
