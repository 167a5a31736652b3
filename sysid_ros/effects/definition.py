"""The definition of an effect: all that simulation, fitting, reports and exports know of it."""

from collections.abc import Callable, Container, Iterable, Mapping
from dataclasses import dataclass
from enum import Enum, auto
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Protocol

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    Array = NDArray[np.float64]

LAG_BOUNDS = (1e-3, 100.0)  # s, of any time constant that is fitted
LONGEST_DELAY = 3.0  # s


class Stage(Enum):
    """Where an effect acts, on the way from the command to the measured velocity.

    An effect on COMMAND or TARGET is a static map, and its definition is all that it needs. One
    on RAMP to LINKAGE also needs its equation in `motion/dynamics/`, and one on ODOMETRY in
    `AxisSegment.measure`.
    """

    COMMAND = auto()  # before the steady gain
    TARGET = auto()  # the velocity that the robot aims for: steady gain times command
    RAMP = auto()  # how fast the target may move
    LOAD = auto()  # added to the target
    LAG = auto()  # the linear dynamics
    VELOCITY = auto()  # depends on the velocity reached
    LINKAGE = auto()  # between the drive and what it moves
    ODOMETRY = auto()  # the measurement, not the robot
    COUPLING = auto()  # adds a share of another axis's velocity


class FitData(Protocol):
    """The data of a fit. `motion.estimation.series.Series` documents each member."""

    @property
    def axis(self) -> str: ...
    @property
    def full_command(self) -> float: ...
    @property
    def std(self) -> float: ...
    @property
    def step(self) -> float: ...
    @property
    def steps(self) -> 'Array': ...
    @property
    def has_step_means(self) -> bool: ...
    def commands(self) -> 'Array': ...
    def command_sizes(self) -> 'Array': ...
    def other_rms(self, axis: str) -> float: ...


class LagAndDelay(Protocol):
    """The timing of a model, in seconds."""

    @property
    def time_constant(self) -> float: ...
    @property
    def delay(self) -> float: ...


class FitSoFar(Protocol):
    """A fit that lacks an effect: its data, its model, and that model's velocity at each sample."""

    @property
    def series(self) -> FitData: ...
    @property
    def model(self) -> LagAndDelay: ...
    @property
    def predicted(self) -> 'Array': ...


class Guess(NamedTuple):
    """An initial value of an effect, with the time constant and delay to try it at, if others."""

    value: float
    time_constant: float | None = None
    delay: float | None = None


@dataclass(frozen=True, kw_only=True)
class Quantity:
    """A number with an interval in a result.

    Attributes:
        key: Its key in calibration.yaml, and its attribute of `AxisCalibration`.
        label: Its name in a table.
        unit: 'command', 'velocity' or 'velocity/s' for the axis's own; 's', 'rad/s'; '' for none.
        signed: It may be zero or negative. Otherwise it is above zero.
    """

    key: str
    label: str
    unit: str
    signed: bool = False


@dataclass(frozen=True, kw_only=True)
class Effect(Quantity):
    """One behaviour beyond lag and delay, with one parameter. Those of one key exclude each other.

    Attributes:
        name: As written in `structure`.
        meaning: Completes "the robot ...". A function gets the keys that the fit estimated.
        acts_on: Its place between command and measurement.
        neutral: The value at which it does nothing, if that is a constant.
        bounds: The least and the greatest value to fit, for these data.
        scale: A change that would matter, for these data and the present value.
        guesses: The values to start a fit from. With none, these data cannot show the effect.
        exported_as: The kind of parameter that stock controllers have for it. With None, an
            export says that they have none.
        order: Static maps of one stage act from the lowest to the highest.
        forward: The static map `(signal, value, full_command)`, on signed arrays. It maps 0 to 0.
        inverse: The same for one number: the input that gives this output, or the nearest output.
        uses_full_command: The map reads `full_command`, which a result then stores.
        is_threshold: The cost changes only where the value passes the size of some command, so
            the value is found by a search and not by its derivative.
        is_linear: A model with it still has one steady gain and one response time at any speed.
        limit: What it limits, if it is a limit.
        model_error: A share of the value that is added to the half-width of its interval.
        tried_with: An effect that this one can hide, so that the two are also tried together.
        longest_stop: The end of its interval at which a stop is longest, if a stop depends on it.
        other_axis: The axis whose velocity a coupling adds.
        derived: Further numbers of a result, which follow from this one and the time constant.
        derive: Gives those that apply, by key, from arrays of time constants and of values. The
            first entry is the estimate, and the others lie round its confidence region.
    """

    name: str
    meaning: str | Callable[[Container[str]], str]
    acts_on: Stage
    neutral: float | None
    bounds: Callable[[FitData], tuple[float, float]]
    scale: Callable[[FitData, float], float]
    guesses: Callable[[FitSoFar], Iterable[float | Guess]]
    exported_as: str | None
    order: int = 0
    forward: Callable[['Array', Any, float], 'Array'] | None = None
    inverse: Callable[[float, float, float], float] | None = None
    uses_full_command: bool = False
    is_threshold: bool = False
    is_linear: bool = False
    limit: Literal['speed', 'acceleration', 'braking'] | None = None
    model_error: float = 0.0
    tried_with: str | None = None
    longest_stop: Literal['low', 'high'] | None = None
    other_axis: str | None = None
    derived: tuple[Quantity, ...] = ()
    derive: Callable[['Array', 'Array'], Mapping[str, 'Array']] | None = None

    def __post_init__(self) -> None:
        if {bool(self.forward), bool(self.inverse), bool(self.order)} != {self.is_static}:
            raise TypeError(
                f'The effect {self.name} needs `order`, `forward` and `inverse` if it acts on '
                'COMMAND or TARGET, and none of them otherwise.'
            )

    @property
    def is_static(self) -> bool:
        """Whether it is a memoryless map of the command or of the target."""
        return self.acts_on in (Stage.COMMAND, Stage.TARGET)

    @property
    def is_rate_limit(self) -> bool:
        """Whether it limits acceleration or braking."""
        return self.limit in ('acceleration', 'braking')

    @property
    def is_self_contained(self) -> bool:
        """Whether its estimate can be moved from one result to another without other keys."""
        return not (self.uses_full_command or self.derived)
