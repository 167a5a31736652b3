"""The feedforward gains of an axis: command = kS * sign(v) + kV * v + kA * dv/dt."""

from sysid_ros.motion.model import AxisModel

IN_KS = ('deadzone', 'friction')  # the effects that take a fixed part off every command


def feedforward_gains(model: AxisModel) -> dict[str, float]:
    """Return kS, kV and kA, by those names."""
    return {
        'kS': sum(model.effects.get(effect, 0.0) for effect in IN_KS),
        'kV': 1 / model.steady_gain,
        'kA': model.time_constant / model.steady_gain,
    }
