"""Reading a saved model of any kind."""

import os
from importlib import import_module

from sysid_ros.errors import InputError
from sysid_ros.identify.model import Model
from sysid_ros.identify.model_file import read

# Each kind's module within this package, and its class. Only a file of that kind imports it.
KINDS = {
    'grey_box': ('nonlinear.grey_box_model', 'GreyBox'),
    'koopman': ('nonlinear.koopman', 'Koopman'),
    'neural': ('neural.model', 'Neural'),
    'polynomial': ('linear.polynomial', 'Polynomial'),
    'state_space': ('linear.state_space', 'StateSpace'),
}


def load(path: str | os.PathLike[str]) -> Model:
    """Return the model that `model.save(path)` wrote. Nothing in the file is run as code."""
    kind, fit, stored = read(path)
    if kind not in KINDS:
        raise InputError(
            f'{path} holds a model of kind {kind!r:.40}, which this release does not know. '
            'Upgrade sysid_ros.'
        )
    module, name = KINDS[kind]
    model: type[Model] = getattr(import_module(f'sysid_ros.identify.{module}'), name)
    return model._restore(stored, fit)
