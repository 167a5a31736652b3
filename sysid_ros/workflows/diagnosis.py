"""From logs and parameter files to the doctor's examination."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from sysid_ros.bases.drives import ACKERMANN
from sysid_ros.data.log import Log
from sysid_ros.doctor.case import Case, UserFiles
from sysid_ros.doctor.examination import Examination, examine
from sysid_ros.export.steering_controllers import STEERING_KEYS
from sysid_ros.export.text import is_number
from sysid_ros.motion.fitting import fit_with_evidence
from sysid_ros.motion.screening.apply import without_disturbances
from sysid_ros.progress import stage
from sysid_ros.workflows.reading import read_log

_CAR_KEYS = {*STEERING_KEYS, 'steering_angle_to_servo_gain'}


def diagnose(
    logs: Sequence[str | Path],
    files: UserFiles,
    sources: Mapping[str, Any],
    settings: Mapping[str, Any],
) -> Examination:
    """Read and fit the logs as `sysid fit` does, and run every diagnosis.

    `sources` are keywords of `read_log`, and `settings` of `fit`.
    """

    def read(source: str | None = None) -> Log:
        chosen = {'velocity_source': source} if source else {}
        return read_log(*logs, **{**sources, **chosen}, keep_disturbances=True)

    settings = {**_stated_in(files), **settings}
    with stage(0.0, 0.15, 'Reading'):
        whole = read()
    with stage(0.15, 0.9):
        fitted = fit_with_evidence(without_disturbances(whole), **settings)
    with stage(0.9, 1.0, 'Diagnosing'):
        return examine(Case(fitted, whole, files, read))


def _stated_in(files: UserFiles) -> dict[str, Any]:
    """Return that the base is a car, and its wheelbase, if the files say so."""
    nodes = list(files.nodes())
    is_car = any(_CAR_KEYS & node.keys() for node in nodes)
    stated: dict[str, Any] = {'base': ACKERMANN} if is_car else {}
    for node in nodes if stated else ():
        if is_number(length := node.get('wheelbase')) and length and 0.01 <= length <= 20:
            stated['wheelbase'] = length
    return stated
