"""Keep released import paths working after the code behind them has moved.

Our own code uses none of them.
"""

import sys
from importlib import import_module
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

# Released module: {released name: 'module:name' of today}. All are within sysid_ros.
MOVED = {
    'logs': {'read_log': 'workflows.reading:read_log'},
    'logs.reading': {'read_log': 'workflows.reading:read_log'},
    'motion.checks': {
        'judge': 'motion.checks:run_checks',
        'unusable': 'motion.checks:check_samples',
    },
    'motion.rungs.retest': {'validate': 'motion.revalidation:validate'},
}


def moved_attribute(module: str, name: str) -> Any:
    """Return what `module.name` was in a release. A module's `__getattr__` calls this."""
    target = MOVED.get(module.removeprefix('sysid_ros.'), {}).get(name)
    if target is None:
        raise AttributeError(f'module {module!r} has no attribute {name!r}')
    home, _, attribute = target.partition(':')
    return getattr(import_module(f'sysid_ros.{home}'), attribute)


class _RemovedModules(MetaPathFinder, Loader):
    """Makes a module of `MOVED` that has no file any more, and its parent packages."""

    def find_spec(self, fullname: str, *_: Any, **__: Any) -> ModuleSpec | None:
        if any(f'sysid_ros.{module}.'.startswith(f'{fullname}.') for module in MOVED):
            return ModuleSpec(fullname, self, is_package=True)
        return None

    def exec_module(self, module: ModuleType) -> None:
        names = list(MOVED.get(module.__name__.removeprefix('sysid_ros.'), ()))
        vars(module).update({name: moved_attribute(module.__name__, name) for name in names})
        vars(module)['__all__'] = names


def install() -> None:
    """Add the finder of removed modules. It comes last, so a real file always wins."""
    sys.meta_path.append(_RemovedModules())
