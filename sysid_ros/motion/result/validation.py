"""The results of a calibration's five validation tests, and their reader."""

from dataclasses import dataclass

from sysid_ros.data.fields import DocumentReader
from sysid_ros.verdict import ValidationResult

TEST_NAMES = ('one_step', 'horizon', 'other_commands', 'closed_loop', 'bands')


@dataclass(frozen=True)
class HorizonErrors:
    """Root mean square prediction errors, one for each horizon.

    Attributes:
        noise_floor: What a perfect model would have.
        as_told: Of the identity model, which assumes that the velocity is the command.
        nominal: Of the nominal gain and drag, if there are any.
    """

    model: tuple[float, ...]
    noise_floor: tuple[float, ...]
    as_told: tuple[float, ...]
    nominal: tuple[float, ...] | None = None


@dataclass(frozen=True)
class Horizon:
    """Errors of predictions made `seconds` ahead from each held-out measurement."""

    seconds: tuple[float, ...]
    velocity: HorizonErrors
    position: HorizonErrors


@dataclass(frozen=True)
class TrackingError:
    """Root mean square error in following a speed profile, with a controller on either model."""

    identified: float
    nominal: float | None = None


@dataclass(frozen=True)
class ValidationResults:
    """The validation tests of one axis, and their figures.

    Attributes:
        rungs: The result of each test, in the order of TEST_NAMES.
        band_coverage: The share of the held-out samples inside the 95 % prediction band.
    """

    rungs: tuple[ValidationResult, ...]
    horizon: Horizon | None = None
    closed_loop: TrackingError | None = None
    band_coverage: float | None = None


def read_validation_results(parent: DocumentReader, key: str) -> ValidationResults:
    part = parent.section(key)
    return ValidationResults(
        tuple(part.entries('rungs', _read_result)),
        part.optional('horizon', _read_horizon),
        part.optional('closed_loop', _read_tracking),
        part.optional('band_coverage', DocumentReader.size),
    )


def _read_result(parent: DocumentReader, key: str) -> ValidationResult:
    part = parent.section(key)
    return ValidationResult(
        part.text('name'), part.optional('verdict', DocumentReader.verdict), part.text('detail')
    )


def _read_tracking(parent: DocumentReader, key: str) -> TrackingError:
    part = parent.section(key)
    return TrackingError(part.size('identified'), part.optional('nominal', DocumentReader.size))


def _read_horizon(parent: DocumentReader, key: str) -> Horizon:
    part = parent.section(key)
    seconds = tuple(part.entries('seconds', DocumentReader.positive))

    def curve(section: DocumentReader, name: str) -> tuple[float, ...]:
        values = tuple(section.entries(name, DocumentReader.size))
        if len(values) != len(seconds):
            raise section.damaged(name, 'does not have one value for each of `seconds`')
        return values

    def errors(section: DocumentReader) -> HorizonErrors:
        needed = (curve(section, name) for name in ('model', 'noise_floor', 'as_told'))
        model, floor, as_told = needed
        return HorizonErrors(model, floor, as_told, section.optional('nominal', curve))

    return Horizon(seconds, errors(part.section('velocity')), errors(part.section('position')))
