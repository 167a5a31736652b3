"""YAML files: read within limits and with one-line errors, and written atomically."""

import os
import re
import tempfile
from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import yaml

from sysid_ros.errors import InputError
from sysid_ros.text import detect_encoding

MAX_BYTES = 8 << 20
MAX_DEPTH = 32
MAX_VALUES = 1_000_000  # counted with aliases expanded, and long text as one for each 16 letters

_SMALL = 1 << 18  # characters that the slow parser gets through in a second or two
_TAG = 'tag:yaml.org,2002:'
_PLAIN_TAGS = (None, '!', *(_TAG + kind for kind in ('str', 'seq', 'map')))


class _Loader(yaml.SafeLoader):
    """Refuses repeated keys, and leaves unclear scalars as text."""

    def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
        node = super().compose_mapping_node(anchor)
        _refuse_repeats(node)
        return node


def _check_limits(text: str) -> None:
    """Refuse a runaway document before any of it is built."""
    try:
        _measure(yaml.parse(text, getattr(yaml, 'CSafeLoader', yaml.SafeLoader)))
    except (yaml.scanner.ScannerError, yaml.reader.ReaderError, UnicodeError):
        # The slow parser words errors better, and takes some escapes that libyaml refuses.
        if len(text) > _SMALL:
            raise
        _measure(yaml.parse(text, yaml.SafeLoader))


def _measure(events: Iterable[Any]) -> None:
    values = 0
    opened: list[tuple[str | None, int]] = []  # each open collection's anchor, and `values` then
    deepest = [0]  # the most levels inside the document, and inside each open collection
    sizes: dict[str | None, tuple[int, int]] = {}  # values and levels, by anchor
    for event in events:
        levels = 0
        if isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, values))
            deepest.append(0)
            sizes[event.anchor] = (MAX_VALUES, 0)  # an alias from within would never end
            values += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            (anchor, before), levels = opened.pop(), deepest.pop() + 1
            sizes[anchor] = (values - before, levels)
        elif isinstance(event, yaml.ScalarEvent):
            sizes[event.anchor] = (1 + len(event.value) // 16, 0)
            values += sizes[event.anchor][0]
        elif isinstance(event, yaml.AliasEvent):
            size, levels = sizes.get(event.anchor, (0, 0))
            values += size
        deepest[-1] = max(deepest[-1], levels)
        if len(opened) + levels > MAX_DEPTH:
            raise _problem(f'it is nested more than {MAX_DEPTH} deep', event.start_mark)
        if values > MAX_VALUES:
            raise _problem(f'it expands to more than {MAX_VALUES} values', event.start_mark)
        if getattr(event, 'tag', None) not in _PLAIN_TAGS:
            raise _problem(f'the tag {event.tag!r:.60} is not read', event.start_mark)


def _problem(text: str, mark: yaml.Mark) -> yaml.MarkedYAMLError:
    return yaml.MarkedYAMLError(problem=text, problem_mark=mark)


def _refuse_repeats(node: yaml.MappingNode) -> None:
    seen = set()
    for key, _ in node.value:
        if isinstance(key, yaml.ScalarNode) and key.value != '<<':
            if key.value in seen:
                raise _problem(f'the key {key.value!r:.60} is given twice', key.start_mark)
            seen.add(key.value)


# YAML 1.1 reads 010 as 8, 1:30 as 90, 1e-3 as text and 2026-12-25 as a date. People mean none
# of these, so numbers are plain decimals here, and dates stay text.
_FLOAT = re.compile(
    r'^(?:[-+]?(?:\d+\.\d*|\.\d+)(?:[eE][-+]?\d+)?|[-+]?\d+[eE][-+]?\d+'
    r'|[-+]?\.(?:inf|Inf|INF)|\.(?:nan|NaN|NAN))$'
)
_Loader.yaml_implicit_resolvers = {
    first: [
        entry for entry in entries if entry[0][len(_TAG) :] not in ('int', 'float', 'timestamp')
    ]
    for first, entries in yaml.SafeLoader.yaml_implicit_resolvers.items()
}


class _Dumper(yaml.SafeDumper):
    """Writes no aliases, and quotes text that our reader would take for a number."""

    def ignore_aliases(self, data: Any) -> bool:
        return True


class _FastDumper(getattr(yaml, 'CSafeDumper', yaml.SafeDumper)):  # type: ignore[misc]
    """The same through libyaml, if PyYAML has it."""

    ignore_aliases = _Dumper.ignore_aliases


for _class, _kind, _pattern in (
    (_Loader, 'int', re.compile(r'^[-+]?(?:0|[1-9]\d{0,99})$')),
    (_Loader, 'float', _FLOAT),
    (_Dumper, 'float', _FLOAT),
    (_FastDumper, 'float', _FLOAT),
):
    _class.add_implicit_resolver(_TAG + _kind, _pattern, list('-+.0123456789'))


def parse_yaml(text: str, origin: str) -> Any:
    """Parse one YAML document. `origin` names it in errors."""
    try:
        _check_limits(text)
        return yaml.load(text, _Loader)
    except yaml.MarkedYAMLError as error:
        line = f', line {error.problem_mark.line + 1}' if error.problem_mark else ''
        what = ' '.join(filter(None, (error.context, error.problem)))
        hint = 'Indent with spaces, not tabs.' if r"'\t'" in what else 'Correct the YAML there.'
        if '\u00a0' in text:
            hint += ' The file has no-break spaces, as text copied from a page may: retype them.'
        raise InputError(f'{origin}{line}: {what}. {hint}') from None
    except (yaml.YAMLError, ValueError, OverflowError):
        raise InputError(f'{origin} is not YAML text. Check that it is the right file.') from None


def read_yaml(path: Path) -> Any:
    """Read a YAML file in any encoding that `detect_encoding` knows."""
    try:
        with path.open('rb') as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f'Cannot read {path}: {error.strerror}. Check the path.') from None
    if len(data) > MAX_BYTES:
        raise InputError(f'{path} is over {MAX_BYTES >> 20} MB. Check that it is the right file.')
    return parse_yaml(data.decode(detect_encoding(data, whole=True), 'replace'), str(path))


def check_format(version: Any, newest: int, origin: str) -> None:
    """Refuse a document whose `format` this release does not know."""
    if str(version).strip() not in [str(known) for known in range(1, newest + 1)]:
        raise InputError(
            f'{origin} has format {version!r:.40}, and this release reads up to {newest}. '
            'Upgrade sysid_ros, or correct that line.'
        )


def format_yaml(document: Any, *, fast: bool = False) -> str:
    """Return a document of plain Python values as YAML, in its own order.

    `fast` is for files that a recorder rewrites often. It may escape or fold text otherwise.
    """
    dump = partial(
        yaml.dump, document, sort_keys=False, default_flow_style=None, allow_unicode=True, width=100
    )
    if fast:
        with suppress(UnicodeEncodeError):  # libyaml refuses a file name that is not UTF-8
            return str(dump(Dumper=_FastDumper))
    return str(dump(Dumper=_Dumper))


def write_atomically(path: Path, text: str) -> None:
    """Replace `path` with `text`, or leave it as it was if the disk fails."""
    temporary = None
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        handle, temporary = tempfile.mkstemp(dir=path.parent, prefix=f'.{path.name}.')
        with os.fdopen(handle, 'w', encoding='utf-8') as file:
            file.write(text)
            file.flush()
            os.fchmod(handle, path.parent.stat().st_mode & 0o666)
            os.fsync(handle)
        Path(temporary).replace(path)
    except OSError as error:
        if temporary:
            Path(temporary).unlink(missing_ok=True)
        raise InputError(
            f'Cannot write {path}: {error.strerror}. Free some space, or choose another folder.'
        ) from None
