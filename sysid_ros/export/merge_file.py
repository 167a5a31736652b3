"""The user's file that an export is merged into, whatever its format."""

from dataclasses import dataclass
from pathlib import Path

from sysid_ros.documents import MAX_BYTES
from sysid_ros.errors import InputError


@dataclass(frozen=True)
class MergeFile:
    """A file's text, with its line ends as they are, and its name for messages."""

    text: str
    origin: str

    @classmethod
    def read(cls, path: Path) -> 'MergeFile':
        """Read a UTF-8 file of up to 1 MB. Raise InputError for any other."""
        try:
            with path.open('rb') as file:
                data = file.read(MAX_BYTES // 8 + 1)
            if len(data) > MAX_BYTES // 8:
                raise InputError(f'{path} is over 1 MB. Check that it is the right file.')
            return cls(data.decode(), str(path))
        except OSError as error:
            raise InputError(f'Cannot read {path}: {error.strerror}. Check the path.') from None
        except UnicodeDecodeError:
            raise InputError(f'{path} is not UTF-8 text. Save it as UTF-8.') from None
