"""Conversion of results to plain values, and checked reading of a calibration's document."""

import dataclasses
import math
from collections.abc import Callable, Mapping
from datetime import datetime, timezone
from enum import Enum
from numbers import Integral, Real
from typing import Any, TypeVar

import numpy as np

from sysid_ros.data.arguments import number
from sysid_ros.errors import InputError
from sysid_ros.verdict import Check, Verdict

T = TypeVar('T')


def to_plain(value: Any) -> Any:
    """Return `value` as dicts, lists, text and numbers, with None for what is not finite."""
    if isinstance(value, Enum):
        return value.value
    if isinstance(value, np.ndarray | np.generic):
        return to_plain(value.tolist())
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, Integral):
        return int(value)
    if isinstance(value, Real):
        return float(value) if math.isfinite(value) else None
    if dataclasses.is_dataclass(value):
        stored = (one.name for one in dataclasses.fields(value) if one.metadata.get('stored', True))
        return {name: to_plain(getattr(value, name)) for name in stored}
    if isinstance(value, Mapping):
        return {str(key): to_plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [to_plain(item) for item in value]
    return str(value)


@dataclasses.dataclass(frozen=True)
class DocumentReader:
    """Typed access to a mapping in a document. A bad key raises InputError with its path."""

    values: Mapping[str, Any]
    path: str = ''

    def damaged(self, key: str, problem: str) -> InputError:
        return InputError(
            f'The calibration is damaged: {self.path}{key} {problem}. '
            'Restore the file, or calibrate again.'
        )

    def has(self, key: str) -> bool:
        return self.values.get(key) is not None

    def optional(self, key: str, read: Callable[['DocumentReader', str], T]) -> T | None:
        return read(self, key) if self.has(key) else None

    def section(self, key: str) -> 'DocumentReader':
        return DocumentReader(self._get(key, Mapping, 'a mapping'), f'{self.path}{key}.')

    def entries(self, key: str, read: Callable[['DocumentReader', str], T]) -> list[T]:
        items = self._get(key, (list, tuple), 'a list')
        part = DocumentReader({str(i): item for i, item in enumerate(items)}, f'{self.path}{key}.')
        return [read(part, index) for index in part.values]

    def text(self, key: str) -> str:
        return str(self._get(key, str, 'text'))

    def date(self, key: str) -> str:
        value = self._get(key, (str, datetime), 'a date')
        if isinstance(value, datetime):  # as other YAML readers give it
            utc = value.astimezone(timezone.utc) if value.tzinfo else value
            return utc.strftime('%Y-%m-%dT%H:%M:%SZ')
        try:
            datetime.fromisoformat(value.replace('Z', '+00:00'))
        except ValueError:
            raise self.damaged(key, 'is not a date') from None
        return str(value)

    def verdict(self, key: str) -> Verdict:
        try:
            return Verdict(self._get(key, str, 'text'))
        except ValueError:
            raise self.damaged(key, 'is not pass, warn or fail') from None

    def count(self, key: str, least: int = 0) -> int:
        value = self._get(key, int, 'a whole number')
        if not least <= value < 2**63:
            raise self.damaged(key, 'is out of range')
        return int(value)

    def number(self, key: str) -> float:
        value = self._get(key, Real, 'a number')
        try:
            return number(key, value)
        except InputError:
            raise self.damaged(key, 'is not finite') from None

    def size(self, key: str) -> float:
        value = self.number(key)
        if value < 0:
            raise self.damaged(key, f'is {value:g}, and cannot be negative')
        return value

    def positive(self, key: str) -> float:
        value = self.number(key)
        if value <= 0:
            raise self.damaged(key, f'is {value:g}, and must be above zero')
        return value

    def _get(self, key: str, kind: type | tuple[type, ...], wanted: str) -> Any:
        if not self.has(key):
            raise self.damaged(key, 'is missing')
        value = self.values[key]
        if isinstance(value, bool) or not isinstance(value, kind):
            raise self.damaged(key, f'is not {wanted}')
        return value


def read_check(parent: DocumentReader, key: str) -> Check:
    """Read `{name, verdict, detail}`."""
    part = parent.section(key)
    return Check(part.text('name'), part.verdict('verdict'), part.text('detail'))
