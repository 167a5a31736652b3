"""`python -m sysid_ros` is the `sysid` command."""

import sys

from sysid_ros.cli.main import main

sys.exit(main())
