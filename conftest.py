"""Lets the tests import the checkout and their helpers. Humble's pytest has no `pythonpath`."""

import sys
from pathlib import Path

sys.path[:0] = [str(Path(__file__).parent), str(Path(__file__).parent / 'test')]
