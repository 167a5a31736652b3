"""Text from users and logs: its encoding, and forms that are safe and short for a message."""

import codecs
import re
from collections.abc import Iterable, Sequence

_BYTE_ORDER_MARKS = {
    (codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE): 'utf-32',  # first, since UTF-16's begins it
    (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE): 'utf-16',
}


def detect_encoding(data: bytes, *, whole: bool) -> str:
    """Return the codec for a file's bytes: UTF-8, UTF-16, UTF-32, or else Western Windows.

    Unless `whole`, the bytes may end within a character. No library can do this for us: chardet
    and charset_normalizer misread short or mostly numeric files, such as `name: Müller` or a
    table headed `time [µs]`, and UnicodeDammit misreads UTF-16 that has no mark or is cut off.
    """
    for marks, encoding in _BYTE_ORDER_MARKS.items():
        if data.startswith(marks):
            return encoding
    if re.match(rb'(?:[^\0]\0){8}|(?:\0[^\0]){8}', data):
        return 'utf-16-le' if data[0] else 'utf-16-be'
    try:
        codecs.getincrementaldecoder('utf-8')().decode(data, whole)
    except UnicodeDecodeError:
        return 'cp1252'
    return 'utf-8-sig'


def printable(text: str, most: int | None = None) -> str:
    """Return text as one line, with control characters spelt out, cut to `most` characters."""
    line = ''.join(
        c if c.isprintable() else c.encode('unicode_escape').decode() for c in text[:most]
    )
    return f'{line}...' if most is not None and len(text) > most else line


def shortened(text: str, most: int = 200) -> str:
    """Return a name or a cell from a log for a sentence: short, with spaces for control codes."""
    return printable(''.join(c if c.isprintable() else ' ' for c in text[: most + 1]), most)


def listing(names: Sequence[str], most: int = 30) -> str:
    """Return names from a log separated by commas, with a count of those beyond `most`."""
    more = f' and {len(names) - most} more' if len(names) > most else ''
    return ', '.join(map(shortened, names[:most])) + more


def join_words(words: Iterable[str], conjunction: str = 'and') -> str:
    """Return words as a list in a sentence, such as `x, y and yaw`."""
    *others, last = tuple(words) or ('',)
    return f'{", ".join(others)} {conjunction} {last}' if others else last
