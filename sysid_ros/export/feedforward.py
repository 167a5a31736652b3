"""Exports each axis's feedforward gains kS, kV and kA, and PI gains with their margins."""

from sysid_ros.bases import QUANTITIES
from sysid_ros.bases.car import STEER
from sysid_ros.control.pi_design import PERIOD, design_pi
from sysid_ros.effects import EFFECTS
from sysid_ros.errors import InputError
from sysid_ros.export.advice import gain_notes
from sysid_ros.export.interface import Export, Request
from sysid_ros.export.measured import accepted, caveats
from sysid_ros.export.text import Note, Value, node_section, origin, paragraphs, rounded, warning
from sysid_ros.motion.feedforward import IN_KS, feedforward_gains

_FORMULA = Note(
    'command = kS * sign(v) + kV * v + kA * dv/dt + kP * e + kI * integral(e), for the wanted '
    'velocity v and its error e. The gains are in the units of the commands that were calibrated. '
    'Send the feedforward `delay` seconds early. The margins are the least over the intervals, for '
    f'a loop at {1 / PERIOD:g} Hz or more. Limit the integral, or it winds up on a blocked robot.'
)


def export(request: Request) -> Export:
    """Return the gains as a ROS parameter file."""
    calibration = request.calibration
    if any(QUANTITIES[name] == 'position' for name in calibration.axes):
        raise InputError(
            'A servo closes its own loop, and takes no kV. Export it with --to params.'
        )
    values: dict[str, Value] = {}
    notes, summary = [_FORMULA, *caveats(calibration)], []
    notes += [note for note in gain_notes(calibration) if note.is_warning]
    for name, axis in accepted(calibration).items():
        if name == STEER:  # a position servo too
            continue
        model = axis.model
        gains = feedforward_gains(model)
        more, margins = {'delay': model.delay}, ''
        if pi := design_pi(axis):
            gains |= {'kP': pi.kp, 'kI': pi.ki}
            more |= {'gain_margin': pi.gain_margin, 'phase_margin': pi.phase_margin}
            margins = f' (gain margin {pi.gain_margin:.1f}, phase margin {pi.phase_margin:.0f} deg)'
        else:
            notes.append(warning(f'{name} gets no PI gains, as the data do not bound its timing.'))
        values |= {f'{name}.{key}': rounded(value) for key, value in (gains | more).items()}
        listed = ', '.join(f'{key} {value:.3g}' for key, value in gains.items())
        summary.append(f'Set for {name}: {listed}{margins}.')
        if others := [EFFECTS[effect].label for effect in model.effects if effect not in IN_KS]:
            notes.append(warning(f'{name}: the feedforward leaves out its {", ".join(others)}.'))
    text = paragraphs([origin(calibration), *notes]) + node_section('/**', values)
    return Export(text, summary, notes)
