"""A run on a small file system of its own, which really fills up."""

import shutil
import subprocess
import sys

import pytest
from lab import ROOT

# The mount lives only as long as this shell, so the shell copies the results out.
SHELL = """
    disk=$1 kept=$2 spare=$3; shift 3
    mount -t tmpfs -o size=8m none "$disk" && cp -r "$kept"/. "$disk" || exit 99
    head -c 9m /dev/zero > "$disk/ballast" 2> /dev/null
    truncate -s "-$spare" "$disk/ballast"
    ROS_HOME=$disk "$@"
    status=$?
    cp -r "$disk/sysid" "$kept" && exit $status
"""
ISOLATED = ('unshare', '--map-root-user', '--mount')


@pytest.mark.parametrize('spare', [pytest.param('0', marks=pytest.mark.slow), '500K'])
def test_a_full_disk_gives_a_clear_error_and_spares_the_last_result(lab, tmp_path, spare):
    mount = (*ISOLATED, 'mount', '-t', 'tmpfs', 'none', tmp_path)
    if not shutil.which('unshare') or subprocess.run(mount, check=False).returncode:
        pytest.skip('this user may not mount a file system of its own')
    earlier = (ROOT / 'test' / 'store' / 'samples' / 'format_1.yaml').read_bytes()
    disk, kept = tmp_path / 'disk', tmp_path / 'kept'
    stored = kept / 'sysid' / 'sim' / 'calibration.simulated.yaml'
    disk.mkdir()
    stored.parent.mkdir(parents=True)
    stored.write_bytes(earlier)
    sysid = (sys.executable, '-m', 'sysid_ros', 'calibrate')
    run = lab.start(*ISOLATED, 'sh', '-c', SHELL, 'sh', disk, kept, spare, *sysid)
    assert run.wait() == 3, run.output
    assert 'free some space' in run.output.lower()
    assert 'Traceback' not in run.output
    assert stored.read_bytes() == earlier
