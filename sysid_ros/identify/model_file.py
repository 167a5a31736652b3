"""The model file format: one JSON document of numbers and text, which never holds code."""

import json
import math
import os
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import numpy as np

from sysid_ros.data.arguments import Array
from sysid_ros.errors import InputError
from sysid_ros.identify.fit_info import FitInfo

FORMAT = 1


@dataclass(frozen=True)
class ModelFileReader:
    """Typed access to a section of a model file. A missing or damaged entry is refused by name."""

    entries: dict[str, Any]
    origin: str

    def has(self, key: str) -> bool:
        return self.entries.get(key) is not None

    def damaged(self, key: str, problem: str) -> InputError:
        """Return the error to raise for an entry that has this problem."""
        return InputError(f'{self.origin}: `{key}` {problem}. Save the model again.')

    def section(self, key: str) -> 'ModelFileReader':
        return ModelFileReader(self._typed(key, dict, 'a section'), self.origin)

    def sections(self, key: str) -> list['ModelFileReader']:
        return [ModelFileReader(one, self.origin) for one in self._listed(key, dict, 'sections')]

    def text(self, key: str) -> str:
        return str(self._typed(key, str, 'text'))

    def texts(self, key: str) -> tuple[str, ...]:
        return tuple(self._listed(key, str, 'texts'))

    def flag(self, key: str) -> bool:
        return bool(self._typed(key, bool, 'true or false'))

    def whole(self, key: str, least: int = 0) -> int:
        value = int(self._typed(key, int, 'a whole number'))
        if value < least:
            raise self.damaged(key, f'is below {least}')
        return value

    def positive(self, key: str) -> float:
        value = float(self.array(key, ()))
        if value <= 0:
            raise self.damaged(key, 'is not above zero')
        return value

    def array(self, key: str, shape: tuple[int | None, ...], *, finite: bool = True) -> Array:
        """Return an array of that shape, in which None stands for any length."""
        try:
            array = np.array(self.entries[key], dtype=np.float64)
            if not array.size and array.ndim < len(shape):
                array = array.reshape(array.shape + tuple(n or 0 for n in shape[array.ndim :]))
        except (KeyError, TypeError, ValueError, OverflowError):
            raise self.damaged(key, 'is missing or not made of numbers') from None
        if array.ndim != len(shape) or any(
            wanted not in (None, found) for wanted, found in zip(shape, array.shape, strict=True)
        ):
            raise self.damaged(key, f'has the wrong shape, {array.shape}')
        if np.isnan(array).any() or (finite and np.isinf(array).any()):
            raise self.damaged(key, 'is not finite')
        return array

    def _typed(self, key: str, kind: type, what: str) -> Any:
        if type(self.entries.get(key)) is not kind:
            raise self.damaged(key, f'is missing or not {what}')
        return self.entries[key]

    def _listed(self, key: str, kind: type, what: str) -> list[Any]:
        items = list(self._typed(key, list, f'a list of {what}'))
        if any(type(item) is not kind for item in items):
            raise self.damaged(key, f'is not a list of {what}')
        return items


def write(path: str | os.PathLike[str], kind: str, fit: FitInfo, model: dict[str, Any]) -> None:
    """Write a model file atomically. `model` is the section that the kind of model reads back."""
    from sysid_ros.documents import write_atomically

    record = {field.name: getattr(fit, field.name) for field in fields(fit)}
    document = {'format': FORMAT, 'kind': kind, 'fit': record, 'model': model}
    write_atomically(_path(path), json.dumps(_to_json(document), allow_nan=False) + '\n')


def read(path: str | os.PathLike[str]) -> tuple[str, FitInfo, ModelFileReader]:
    """Return a file's kind of model, its fit, and the section that the kind reads."""
    from sysid_ros.documents import check_format

    try:
        document = json.loads(_path(path).read_bytes())
    except OSError as error:
        raise InputError(f'Cannot read {path}: {error.strerror}. Check the path.') from None
    except (ValueError, RecursionError):
        document = None
    if not isinstance(document, dict) or not {'format', 'kind'} <= set(document):
        raise InputError(f"{path} is not a whole model file. Give one from a model's save().")
    check_format(document['format'], FORMAT, str(path))
    stored = ModelFileReader(document, str(path))
    return stored.text('kind'), _read_fit(stored.section('fit')), stored.section('model')


def _path(path: object) -> Path:
    if not isinstance(path, str | os.PathLike):
        raise InputError(f'path is {path!r:.40}. Give the name of a file.')
    return Path(path)


def _read_fit(part: ModelFileReader) -> FitInfo:
    names, outputs = part.texts('names'), part.whole('outputs', 1)

    def array(key: str, *shape: int, finite: bool = False) -> Array | None:
        return part.array(key, shape, finite=finite) if part.has(key) else None

    return FitInfo(
        part.text('method'),
        part.whole('inputs', 1),
        outputs,
        part.positive('dt') if part.has('dt') else None,
        part.flag('flat') and outputs == 1,
        part.whole('samples'),
        array('noise', outputs, outputs),
        names,
        array('values', len(names), finite=True),
        array('covariance', len(names), len(names)),
        part.positive('freedom') if part.has('freedom') else None,
        array('free_run_std', outputs),
        part.texts('notes'),
        array('local_covariance', len(names), len(names)),
    )


def _to_json(value: Any) -> Any:
    """Return `value` in JSON's own types. JSON has no infinity, so that becomes the text 'inf'."""
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist() if np.isfinite(value).all() else _to_json(value.tolist())
    if isinstance(value, dict):
        return {key: _to_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_to_json(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return '-inf' if value < 0 else 'inf'
    return value
