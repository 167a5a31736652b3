"""A user's URDF or xacro file, changed in place so that its comments and layout stay."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from xml.parsers import expat

from sysid_ros.errors import InputError
from sysid_ros.export.merge_file import MergeFile

_ATTRIBUTE = r"""\s+([^\s=]+)\s*=\s*("[^"]*"|'[^']*')"""
_START_TAG = re.compile(rf'<[^\s/>]+(?:{_ATTRIBUTE})*')
_WORD = re.compile(r'(?:\$\{[^}]*\}|\$\([^)]*\)|\S)+')
_ORIGIN = {'xyz': 0, 'rpy': 3}  # where each attribute begins in a pose


@dataclass
class _Element:
    """An XML element, with the byte at which its start tag begins."""

    tag: str
    attributes: dict[str, str]
    start: int
    children: list['_Element'] = field(default_factory=list)

    def find(self, tag: str) -> '_Element | None':
        return next((child for child in self.children if child.tag == tag), None)

    def link(self, tag: str) -> str:
        found = self.find(tag)
        return found.attributes.get('link', '') if found else ''


class Joint:
    """A joint between two links.

    Attributes:
        origin: x, y, z, roll, pitch and yaw. NaN where xacro computes the value.
    """

    def __init__(self, element: _Element, text: str) -> None:
        self._element, self._text = element, text
        self.parent, self.child = element.link('parent'), element.link('child')
        self.is_fixed = element.attributes.get('type') == 'fixed'
        origin = element.find('origin')
        given = origin.attributes if origin else {}
        self.origin = [n for key in _ORIGIN for n in _numbers(given.get(key, '0 0 0'))]
        if not origin and any(child.tag.startswith('xacro:') for child in element.children):
            self.origin = [math.nan] * 6

    def changed(self, values: Mapping[int, str]) -> str:
        """Return the whole file with these entries of the origin replaced."""
        text, origin = self._text, self._element.find('origin')
        at = len(text.encode()[: (origin or self._element.children[0]).start].decode())
        tag, end = '<origin', at
        if origin and (found := _START_TAG.match(text, at)):
            tag, end = found[0], found.end()
        for key, first in _ORIGIN.items():
            if own := {i - first: word for i, word in values.items() if 0 <= i - first < 3}:
                tag = _with_words(tag, key, own)
        if not origin:  # the new element is spaced as the one that follows it
            tag += '/>' + text[len(text[:at].rstrip()) : at]
        return text[:at] + tag + text[end:]


def read_joints(file: MergeFile) -> list[Joint]:
    """Return the joints that name a child link. Raise InputError if the file is not XML."""
    parser, elements = expat.ParserCreate('utf-8'), list[_Element]()
    path = [_Element('', {}, 0)]

    def start(tag: str, attributes: dict[str, str]) -> None:
        elements.append(element := _Element(tag, attributes, parser.CurrentByteIndex))
        path[-1].children.append(element)
        path.append(element)

    def refuse(*_: object) -> None:
        raise InputError(f'{file.origin} declares XML entities. Write out their values.')

    parser.StartElementHandler, parser.EndElementHandler = start, lambda _: path.pop()
    parser.EntityDeclHandler = refuse
    try:
        parser.Parse(file.text.encode(), True)
    except expat.ExpatError as error:
        raise InputError(
            f'{file.origin} is not XML ({error}). Give the URDF or xacro file of the robot.'
        ) from None
    return [Joint(one, file.text) for one in elements if one.tag == 'joint' and one.link('child')]


def _numbers(text: str) -> list[float]:
    def number(word: str) -> float:
        is_plain = re.fullmatch(r'[-+]?(\d{1,20}\.?\d*|\.\d+)([eE](-\d+|\+?\d{1,2}))?', word)
        return float(word) if is_plain else math.nan

    words = _WORD.findall(text)
    return list(map(number, words)) if len(words) == 3 else [math.nan] * 3


def _with_words(tag: str, key: str, words: Mapping[int, str]) -> str:
    """Return a start tag with some of an attribute's three words replaced."""
    found = next((one for one in re.finditer(_ATTRIBUTE, tag) if one[1] == key), None)
    if not found:
        return f'{tag} {key}="{" ".join(words.get(index, "0") for index in range(3))}"'
    start, end = found.start(2) + 1, found.end(2) - 1
    for index, old in reversed(list(enumerate(_WORD.finditer(tag, start, end)))):
        tag = tag[: old.start()] + words.get(index, old[0]) + tag[old.end() :]
    return tag
