"""The cache in a fleet's folder: each log's result, with a fingerprint of its inputs."""

import hashlib
import json
import os
import re
from contextlib import suppress
from dataclasses import asdict
from functools import cache
from pathlib import Path

from sysid_ros.documents import format_yaml, write_atomically
from sysid_ros.errors import InputError
from sysid_ros.logs.bags.bag import bags_inside
from sysid_ros.motion.calibration import Calibration
from sysid_ros.store.folders import CALIBRATION, REPORT, check_output_folder
from sysid_ros.workflows.fleet.job import Job, Outcome

FORMAT = 1
DOCUMENT = 'fleet.json'
_RESULTS, _RECORD = 'results', 'done.json'


def fingerprint(job: Job) -> str | None:
    """Return a digest of the log's files, a dash, and one of the settings and of our code.

    It is None if the log is not seen here.
    """
    path = Path(job.path)
    try:
        path.stat()
        folder = path.parent if path.name == 'metadata.yaml' else path
        if folder.is_dir():
            files = [file for one in (folder, *bags_inside(folder)) for file in one.iterdir()]
        else:
            files = [Path(f'{path.resolve()}{suffix}') for suffix in ('', '-journal', '-wal')]
        found = {str(file): file.stat() for file in files if file.is_file()}
    except OSError:
        return None
    stats = {name: (s.st_size, s.st_mtime_ns, s.st_ctime_ns) for name, s in found.items()}
    parts = stats, [asdict(job), _code_digest()]
    return '-'.join(_sha256(json.dumps(part, sort_keys=True)) for part in parts)


@cache
def _code_digest() -> str:
    """Return a digest of this package, which a pull from git changes while the version stays."""
    digest = hashlib.sha256()
    for file in sorted(Path(__file__).parents[2].rglob('*.py')):
        with suppress(OSError):  # such as a link that a build left behind
            digest.update(file.read_bytes())
    return digest.hexdigest()


def _sha256(text: str) -> str:
    return hashlib.sha256(os.fsencode(text)).hexdigest()


class ResultCache:
    """Each log's saved result, in a folder that is new or that an earlier fleet wrote."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        try:
            ours = {'format', 'axes', 'logs'} <= json.loads((folder / DOCUMENT).read_bytes()).keys()
        except (OSError, ValueError, AttributeError):
            ours = False
        check_output_folder(folder, *(() if ours else (DOCUMENT, REPORT)))

    def is_own_path(self, log: str) -> bool:
        """Return whether a path is this folder or our file in it, as a rerun's `*` may give."""
        own = (self.folder / name for name in ('', DOCUMENT, REPORT))
        if os.path.realpath(log) in map(os.path.realpath, own):
            return True
        results = self.folder / _RESULTS
        return os.path.realpath(log) == os.path.realpath(results) and any(
            results.glob(f'*/{_RECORD}')
        )

    def path_of(self, job: Job) -> Path:
        """Return a log's calibration file, relative to the folder, whatever its name holds."""
        name = re.sub(r'[^A-Za-z0-9_]+', '-', '-'.join(Path(job.path).parts[-2:]))[-60:].strip('-')
        return Path(_RESULTS, f'{name or "log"}-{_sha256(job.path)[:12]}', CALIBRATION)

    def load(self, job: Job, digest: str | None) -> Outcome | None:
        """Return the outcome of the very same job, if it is there and whole."""
        file = self.folder / self.path_of(job)
        try:
            record = json.loads(file.with_name(_RECORD).read_bytes())
            if (
                digest
                and (record['format'], record['fingerprint']) == (FORMAT, digest)
                and file.exists()
            ):
                Calibration.from_dict(record['calibration'])
                return {'calibration': record['calibration']}
        except (OSError, ValueError, KeyError, TypeError, RecursionError):
            pass
        return None

    def store(self, job: Job, digest: str | None, outcome: Outcome) -> None:
        """Replace the log's result. An error is not kept, so the next run tries again.

        It removes an earlier result only if the log has changed. After a wrong setting or a lost
        mount, that result still holds.
        """
        file = self.folder / self.path_of(job)
        if 'error' in outcome and not _is_outdated(file.with_name(_RECORD), digest):
            return
        try:
            for old in (file.with_name(_RECORD), file):
                old.unlink(missing_ok=True)
        except OSError as error:
            raise InputError(
                f'Cannot replace {file}: {error.strerror}. Choose another folder.'
            ) from None
        if 'calibration' in outcome:
            write_atomically(file, format_yaml(outcome['calibration']))
            record = {'format': FORMAT, 'fingerprint': digest, **outcome}
            write_atomically(file.with_name(_RECORD), json.dumps(record))


def _is_outdated(record: Path, digest: str | None) -> bool:
    """Return whether a record was fitted from other files than those that are seen now."""
    try:
        earlier = str(json.loads(record.read_bytes())['fingerprint'])
    except (OSError, ValueError, KeyError, TypeError, RecursionError):
        return False
    return digest is not None and earlier.partition('-')[0] != digest.partition('-')[0]
