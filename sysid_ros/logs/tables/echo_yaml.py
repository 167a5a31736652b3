"""Present the YAML of `ros2 topic echo` or `rostopic echo` as a table with a row for each message.

The messages of a topic differ only in their numbers. So the numbers are cut out with a pattern,
and the YAML parser runs once for each distinct text that is left: the message's template.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from typing import Any

import numpy as np

from sysid_ros.documents import parse_yaml
from sysid_ros.errors import InputError
from sysid_ros.logs.records import MAX_MESSAGE, ReadReport
from sysid_ros.logs.tables.cells import Column
from sysid_ros.logs.tables.layout import MAX_COLUMNS, Head, TableLayout
from sysid_ros.logs.tables.rows import BLOCK

MAX_TEMPLATES = 1 << 19  # characters in all, which bounds the time spent in the YAML parser

_RECEIVED = 'time [ns]'
_SAMPLE = 20  # messages that show which fields the topic has
_YAML_LINE = re.compile(r'\s*(?:- |---|\{?\w+:(?:\s|$))')
_KNOWN_FIELD = re.compile(
    r'^\{?(?:header|linear|pose|position|twist|drive|data|steering_angle|source_timestamp):',
    re.MULTILINE | re.IGNORECASE,
)
_END = re.compile(r'\n---[ \t]*(?=\n)')
_LOST = re.compile(r'A message was lost!!!\s+total count change: ?\d+\s+total count: ?\d+(?:---)?')
_COVARIANCE = re.compile(r'covariance:(?:\n *- [^\n]*)+|covariance: \[[^\]\[]*\]')
_NUMBER = re.compile(r'(?<=[ \[])([-+]?(?:\d[\d.]*(?:[eE][-+]?\d+)?|\.?nan|\.?inf))(?=[\s,\]}])')
_INFO = re.compile(r'(received|source)_timestamp: +(\d{1,19})\b')
# What a terminal or a logger adds between the lines of a message.
_NOTICE = re.compile(
    r'^(?:(?:WARNING|ERROR):|(?![ {]|- |\w+:(?:\s|$))).*', re.MULTILINE | re.IGNORECASE
)
_ALIAS = re.compile(r'[\s\[{,:?]\*[\w-]')
_PLACEHOLDER = re.compile(r'__(\d{1,7})')


@dataclass(frozen=True)
class _Message:
    """One message's numbers, of which the last is its receive time, and their places by name."""

    line: int
    numbers: list[str]
    fields: dict[str, int]
    is_last: bool  # no `---` follows it


def is_echo(head: Head) -> bool:
    """Whether a file begins with messages in YAML."""
    lines = [line for line in head.lines if line.strip()]
    is_yaml = 2 * sum(bool(_YAML_LINE.match(line)) for line in lines) > len(lines)
    return is_yaml and bool(_KNOWN_FIELD.search(''.join(lines)))


def echo_layout(head: Head) -> TableLayout:
    """Return a layout whose columns are the numbers of a message, such as `twist.linear.x`."""
    blank = replace(TableLayout.of_names(head.path, 'echo', (), None), encoding=head.encoding)
    parser = _Parser(blank)
    counts = Counter(tuple(one.fields) for one in islice(parser.messages(), _SAMPLE) if one.fields)
    if not counts:
        raise parser.error or InputError(
            f'{head.path} has no message with numbers. Save the output of `ros2 topic echo` as it '
            'is printed.'
        )
    names = max(counts, key=lambda fields: (counts[fields], len(fields)))
    if len(names) > MAX_COLUMNS:
        raise InputError(f'{head.path} has over {MAX_COLUMNS} fields. Echo a smaller topic.')
    return TableLayout.of_names(head.path, 'echo', names, partial(_read, parser, names))


def _read(
    parser: '_Parser', names: Sequence[str], places: Sequence[int], report: ReadReport
) -> dict[int, Column]:
    path, wanted = parser.layout.path, [names[place] for place in places]
    columns = {place: Column(path, names[place]) for place in places}
    lines: list[int] = []
    broken: list[int] = []

    def rows() -> Iterator[list[str]]:
        for message in parser.messages():
            try:
                yield [message.numbers[message.fields[name]] for name in wanted]
                lines.append(message.line)
            except KeyError:
                if message.is_last:
                    report.drop('cut off', 1)
                    report.inform('table', f'The last message of {path.name} is cut off.')
                else:
                    broken.append(message.line)

    remaining = rows()
    while block := list(islice(remaining, BLOCK // 16)):
        for column, cells in zip(columns.values(), zip(*block, strict=True), strict=True):
            column.blocks.append('\n'.join(cells).replace('.nan', 'nan').replace('.inf', 'inf'))
    if broken:
        detail = (
            f'{path}, line {broken[0]}: a message is damaged or of another type ({len(broken)} in '
            'all). Save the output of one topic as it is printed.'
        )
        if len(broken) > len(lines):
            raise InputError(detail)
        report.drop('malformed', len(broken))
        (report.warn if len(broken) > 1 + len(lines) // 100 else report.inform)('table', detail)
    if parser.losses:
        report.inform('table', f'{path.name} reports lost messages ({parser.losses} times).')
    numbers = np.array(lines, np.int64)
    return {place: replace(column, lines=numbers) for place, column in columns.items()}


class _Parser:
    """Splits a file into messages, and keeps the fields of each template.

    Attributes:
        error: Of the first template that was no YAML.
        losses: The notices of lost messages that the latest pass has met.
    """

    def __init__(self, layout: TableLayout) -> None:
        self.layout, self.losses = layout, 0
        self.error: InputError | None = None
        self._templates: dict[tuple[str, bool], dict[str, int]] = {}
        self._parsed = 0  # characters

    def messages(self) -> Iterator[_Message]:
        """Yield the messages. One that cannot be parsed has no fields."""
        received = ''
        for line, document, is_last in self._documents():
            if '_timestamp:' in document and (info := dict(_INFO.findall(document))):
                # A middleware that lacks one of the two times writes 0.
                received = info.get('received', '').lstrip('0') or info.get('source', '')
                continue
            text = _COVARIANCE.sub('covariance: []', document)
            # The end of the file may have cut the last number short.
            parts = _NUMBER.split(text if is_last else text + '\n')
            key = '\0'.join(parts[::2]), bool(received)
            if key not in self._templates:
                self._templates[key] = self._fields(parts[::2], bool(received), line)
            if self._templates[key] or _NOTICE.sub('', text).strip():
                yield _Message(line, [*parts[1::2], received], self._templates[key], is_last)
                received = ''

    def _documents(self) -> Iterator[tuple[int, str, bool]]:
        """Yield the line and the text of each document, and whether it is the unfinished one."""
        line, rest, self.losses = 0, '\n', 0
        with self.layout.open() as file:
            while block := file.read(BLOCK):
                *documents, rest = _END.split(rest + block.replace('\0', ''))
                if len(rest) > MAX_MESSAGE:
                    raise InputError(
                        f'{self.layout.path}, line {line + 1}: a message of over '
                        f'{MAX_MESSAGE >> 20} MB. Each must end with a line of ---.'
                    )
                for document in documents:
                    if document.strip():
                        yield line + 1, self._without_losses(document), False
                    line += document.count('\n') + 1
        if rest.strip():
            yield line + 1, self._without_losses(rest), True

    def _without_losses(self, document: str) -> str:
        document, count = _LOST.subn('', document)
        self.losses += count
        return document

    def _fields(self, texts: list[str], is_timed: bool, line: int) -> dict[str, int]:
        """Parse a template, in which each number is replaced by its place."""
        template = ''.join(f'{text}__{place}' for place, text in enumerate(texts[:-1])) + texts[-1]
        self._parsed += len(template) + 100
        if self._parsed > MAX_TEMPLATES:
            raise InputError(
                f'{self.layout.path}, line {line}: the messages differ in more than their numbers. '
                'Echo one topic of commands or odometry, or record a bag.'
            )
        if _ALIAS.search(template):  # no message has one, and it may expand without bound
            return {}
        try:
            message = parse_yaml(
                _NOTICE.sub('', template.expandtabs(2)), f'{self.layout.path}, in the first message'
            )
        except InputError as error:
            self.error = self.error or error
            return {}
        if not isinstance(message, dict):
            return {}
        prefix = 'drive.' if {'steering_angle', 'speed'} <= message.keys() else ''
        fields = {name: p for name, p in _numbers(message, prefix) if p < len(texts) - 1}
        return {_RECEIVED: -1, **fields} if is_timed and fields else fields


def _numbers(value: Any, name: str) -> Iterator[tuple[str, int]]:
    """Yield the path and the place of each number. `name` is the path so far, with its dot."""
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from _numbers(inner, f'{name}{str(key)[:100]}.')
    elif isinstance(value, list):
        for index, inner in enumerate(value):
            yield from _numbers(inner, f'{name[:-1]}[{index}].')
    elif isinstance(value, str) and (match := _PLACEHOLDER.fullmatch(value)):
        yield name[:-1], int(match[1])
