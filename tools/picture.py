"""Calibrate the built-in robot, and save a section of its report as a small PNG.

Usage: python tools/picture.py PICTURE SECTION [SETTING...]
"""

import io
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from browser import MISSING, Browser, find_browser
from PIL import Image  # comes with matplotlib

from sysid_ros.store.folders import REPORT

WIDTH = 1228  # the page's widest
ONLY = 'document.body.replaceChildren({0}), {0}.style.paddingTop = "16px"'


def main(picture, section, settings):
    if not (program := find_browser()):
        sys.exit(MISSING)
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder) / 'run'
        command = [sys.executable, '-m', 'sysid_ros', 'calibrate', '--out', str(out), *settings]
        subprocess.run(command, env=os.environ | {'ROS_HOME': folder}, check=True)
        with Browser(program) as browser:
            browser.open(out / REPORT, WIDTH, 768)
            if section != 'summary':
                browser.evaluate(ONLY.format(section))
            bottom = browser.evaluate(f'{section}.getBoundingClientRect().bottom')
            shot = Image.open(io.BytesIO(browser.screenshot(round(bottom) + 12))).convert('RGB')
    shot.quantize(256, Image.MAXCOVERAGE, dither=Image.NONE).save(picture, optimize=True)
    print(f'Saved {picture}, {picture.stat().st_size // 1000} kB.')


if __name__ == '__main__':
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    main(Path(sys.argv[1]), sys.argv[2], sys.argv[3:])
