"""The fit of one log, as plain values that can travel to another process or machine."""

import os
from dataclasses import dataclass, field
from typing import Any

from sysid_ros import __version__
from sysid_ros.errors import SysidError

# Has either 'calibration', a document, or 'error', a sentence. With an error, 'unreadable' may say
# that the worker has no access to the log's path.
Outcome = dict[str, Any]


@dataclass(frozen=True)
class Job:
    """A log by its absolute path, with the keywords of `read_log` and of `fit`."""

    path: str
    sources: dict[str, Any] = field(default_factory=dict)
    arguments: dict[str, Any] = field(default_factory=dict)
    version: str = __version__


def run_job(job: Job) -> Outcome:
    """Fit the log as `sysid fit` would. Any error is returned in the outcome, and not raised."""
    from sysid_ros.motion.fitting import fit
    from sysid_ros.workflows.reading import read_log

    if job.version != __version__:
        return {'error': f'The worker has sysid_ros {__version__}. Install {job.version} there.'}
    try:
        return {'calibration': fit(read_log(job.path, **job.sources), **job.arguments).to_dict()}
    except SysidError as error:
        return {'error': str(error), 'unreadable': not os.access(job.path, os.R_OK)}
    except MemoryError:
        return {'error': 'The fit ran out of memory. Fit this log by itself.'}
    except Exception as error:
        return {'error': f'The fit met a bug in sysid_ros: {error!r}.'}
