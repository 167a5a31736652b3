"""Decompress zstd, lz4 and bz2 within size limits. Cut-off input gives what precedes the cut."""

import bz2
import importlib
import io
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

from sysid_ros.errors import InputError
from sysid_ros.text import shortened

ZSTD_MAGIC = b'\x28\xb5\x2f\xfd'
MAX_FILE_RATIO = 1000  # a whole file may expand this many times,
FREE_FILE_BYTES = 1 << 30  # or to this size if that is more

_BLOCK = 1 << 17  # zstd's own block, so that damage costs no more than it must
_STRIDE = 1 << 22


class CorruptData(Exception):
    """The compressed data is not valid."""


def decompress(method: str, data: bytes, most: int, origin: str) -> bytes:
    """Decompress `data`, stopping after `most` bytes."""
    if method == 'zstd':
        return b''.join(_zstd_blocks(io.BytesIO(data), most, origin))
    if method == 'lz4':
        frame = import_extra('lz4.frame', f'{origin} is compressed')
        return b''.join(_blocks(frame.LZ4FrameDecompressor(), data, most))
    if method == 'bz2':
        return b''.join(_blocks(bz2.BZ2Decompressor(), data, most))
    raise InputError(
        f'{origin} is compressed with {shortened(method, 20)!r}, and only zstd and lz4 are read. '
        'If it is not damaged, convert it with ros2 bag convert.'
    )


def decompress_file(source: Path, target: Path) -> bool:
    """Decompress a zstd file into `target`. Return false if damage ended that early."""
    most = max(FREE_FILE_BYTES, MAX_FILE_RATIO * source.stat().st_size)
    with source.open('rb') as packed:
        try:
            with target.open('wb') as file:
                file.writelines(_zstd_blocks(packed, most + 1, str(source)))
        except CorruptData:
            return False
        except OSError as error:
            raise no_space_error(source, error) from None
    if target.stat().st_size > most:
        raise InputError(
            f'{source} expands to more than {most >> 20} MB, the limit for a file of its size. '
            'If you trust it, decompress it with zstd -d.'
        )
    return True


def no_space_error(source: object, error: OSError) -> InputError:
    """The error for a working copy that could not be made."""
    return InputError(
        f'Cannot make a working copy of {source}: {error.strerror}. '
        'Set TMPDIR to a folder with room for it.'
    )


def _blocks(decompressor: Any, data: bytes, most: int) -> Iterator[bytes]:
    # lz4 sets aside all the room that it is allowed, so it is allowed a little at a time.
    try:
        while most > 0 and not decompressor.eof:
            block = decompressor.decompress(data, max_length=min(most, _STRIDE))
            if not block:
                return
            data, most = b'', most - len(block)
            yield block
    except (RuntimeError, OSError):
        raise CorruptData from None


def _zstd_blocks(file: BinaryIO, most: int, origin: str) -> Iterator[bytes]:
    zstandard = import_extra('zstandard', f'{origin} is compressed')
    reader = zstandard.ZstdDecompressor().stream_reader(file, read_across_frames=True)
    try:
        while most > 0 and (block := reader.read(min(most, _BLOCK))):
            most -= len(block)
            yield block
    except zstandard.ZstdError:
        raise CorruptData from None


def import_extra(name: str, cause: str) -> Any:
    """Import a module of the `bags` extra. `cause` says which file needs it, and why."""
    try:
        return importlib.import_module(name)
    except ImportError:
        raise InputError(
            f'{cause}, and reading it needs the {name.split(".")[0]} package. '
            "Install the bags extra: pip install 'sysid_ros[bags]'."
        ) from None
