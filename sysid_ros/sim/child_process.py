"""Run an external program so that it cannot outlive this process."""

import contextlib
import os
import re
import signal
import subprocess
import tempfile

# Beside the program, a shell waits on a pipe from us. The pipe closes however we end, even by
# SIGKILL, and the shell then kills the process group, with all that the program has started.
_KILL_WITH_PARENT = 'exec 3<&0 </dev/null; { read -r _ <&3; kill -s KILL 0; } & exec "$@" 3<&-'
_GRACE = 1.0  # s to end by itself
_COLOUR = re.compile(r'\x1b\[[0-9;]*m')


class ChildProcess:
    """A program in a process group of its own, whose output is kept."""

    def __init__(self, *argv: str) -> None:
        self._output = tempfile.TemporaryFile()  # noqa: SIM115
        self._process = subprocess.Popen(
            ['/bin/sh', '-c', _KILL_WITH_PARENT, 'sysid-tether', *argv],
            stdin=subprocess.PIPE,
            stdout=self._output,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )

    def __enter__(self) -> 'ChildProcess':
        return self

    def __exit__(self, *_: object) -> None:
        self._process.send_signal(signal.SIGINT)
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(_GRACE)
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self._process.pid, signal.SIGKILL)
        self._process.communicate()
        self._output.close()

    @property
    def has_ended(self) -> bool:
        """Whether the program has exited."""
        return self._process.poll() is not None

    @property
    def output(self) -> str:
        """The first megabyte of the program's output, without colour codes."""
        written = os.pread(self._output.fileno(), 1 << 20, 0)
        return _COLOUR.sub('', written.decode(errors='replace'))

    def error_summary(self) -> str:
        """Return its first errors on one line, or its last lines if it ended without any."""
        lines = [line.strip() for line in self.output.splitlines() if line.strip()]
        errors = [line for line in lines if re.search(r'\[err(or)?\]', line, re.IGNORECASE)]
        # Drop the time, the level and the place in the program's source.
        plain = (re.sub(r'^(\([^)]*\) *)?(\[[^]]*\] *)+', '', line) for line in errors)
        quoted = list(dict.fromkeys(plain))[:3] or (lines[-2:] if self.has_ended else [])
        return ' '.join(quoted)[:600]
