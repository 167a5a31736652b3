"""Text from users and logs, made safe and short enough for a message."""

from collections.abc import Iterable, Sequence


def printable(text: str, most: int | None = None) -> str:
    """Return text as one line, with control characters spelt out, cut to `most` characters."""
    line = ''.join(
        c if c.isprintable() else c.encode('unicode_escape').decode() for c in text[:most]
    )
    return f'{line}...' if most is not None and len(text) > most else line


def shortened(text: str, most: int = 200) -> str:
    """Return a name or a cell from a log as `printable` does, short enough for a sentence."""
    return printable(text, most)


def listing(names: Sequence[str], most: int = 30) -> str:
    """Return names from a log separated by commas, with a count of those beyond `most`."""
    more = f' and {len(names) - most} more' if len(names) > most else ''
    return ', '.join(map(shortened, names[:most])) + more


def join_words(words: Iterable[str], conjunction: str = 'and') -> str:
    """Return words as a list in a sentence, such as `x, y and yaw`."""
    *others, last = tuple(words) or ('',)
    return f'{", ".join(others)} {conjunction} {last}' if others else last
