"""The `trial` section of a calibration: a figure of eight, without and with compensation."""

from dataclasses import dataclass

from sysid_ros.data.fields import DocumentReader

PASSES = ('plain', 'compensated')


@dataclass(frozen=True)
class TrialPass:
    """One pass of the figure.

    Attributes:
        complete: False if it was ended because the robot left the figure, or was too slow.
        error: The RMS distance from the figure, in m, by the trial's `reference`.
        odometry_error: The same by the odometry, which the follower steered by.
        x: With `y`, the path in m, ahead and left of where it began.
    """

    complete: bool
    error: float
    odometry_error: float
    x: tuple[float, ...]
    y: tuple[float, ...]


@dataclass(frozen=True, kw_only=True)
class TrialResult:
    """The trial's outcome. If it was not driven, it has only `detail`.

    Attributes:
        worthwhile: Whether compensation cut the error by enough to be worth running.
        detail: The finding and what to do, in sentences.
        reference: What measured the paths.
        radius: Of each of the two circles, in m. Their centres are left and right of the start.
        speed: The follower's, in m/s, with its `lookahead` in m.
    """

    worthwhile: bool = False
    detail: str
    reference: str = ''
    radius: float = 0.0
    speed: float = 0.0
    lookahead: float = 0.0
    plain: TrialPass | None = None
    compensated: TrialPass | None = None


def read_trial(parent: DocumentReader, key: str) -> TrialResult:
    part = parent.section(key)
    return TrialResult(
        worthwhile=part.values.get('worthwhile') is True,
        detail=part.text('detail'),
        reference=part.text('reference'),
        radius=part.size('radius'),
        speed=part.size('speed'),
        lookahead=part.size('lookahead'),
        plain=part.optional('plain', _read_pass),
        compensated=part.optional('compensated', _read_pass),
    )


def _read_pass(parent: DocumentReader, key: str) -> TrialPass:
    part = parent.section(key)
    x, y = (tuple(part.entries(name, DocumentReader.number)) for name in 'xy')
    if len(x) != len(y):
        raise part.damaged('y', 'is not as long as x')
    complete = part.values.get('complete') is True
    return TrialPass(complete, part.size('error'), part.size('odometry_error'), x, y)
