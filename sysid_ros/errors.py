"""The errors that a user can cause and cure. Anything else that is raised is a bug of ours."""


class SysidError(Exception):
    """Base of every expected error. Its message is one line: what was seen, and what to do."""


class InputError(SysidError, ValueError):
    """A file, an array or a setting cannot be used."""


class RunError(SysidError):
    """A live run could not start or go on."""


class ExtrapolationWarning(UserWarning):
    """A model was asked about commands, speeds or accelerations that were never tested."""
