"""Headless Chromium, driven through its DevTools pipe: for the report's tests and its picture."""

import base64
import json
import os
import select
import shutil
import signal
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path

_NAMES = ('chromium', 'chromium-browser', 'google-chrome', 'google-chrome-stable')
_FLAGS = (
    '--headless --remote-debugging-pipe --disable-gpu --disable-quic --no-first-run '
    '--disable-background-networking --disable-component-update --disable-sync --hide-scrollbars '
    '--disable-dev-shm-usage --disable-lcd-text'
)
_PATIENCE = 120  # seconds
MISSING = 'No Chromium or Chrome was found. Install one, or set SYSID_BROWSER to its program.'


def find_browser():
    """Return the path of the browser, or None."""
    names = [os.environ['SYSID_BROWSER']] if os.environ.get('SYSID_BROWSER') else _NAMES
    return next(filter(None, map(shutil.which, names)), None)


class Browser:
    """One tab. `events` has what the browser reported since the page was opened."""

    def __init__(self, program):
        self._profile = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
        self._errors = Path(self._profile.name) / 'errors'
        flags = [*_FLAGS.split(), f'--user-data-dir={self._profile.name}']
        flags.append('--host-resolver-rules=MAP * ~NOTFOUND')
        if os.geteuid() == 0:
            flags.append('--no-sandbox')  # it does not start as root otherwise
        with self._errors.open('w') as errors:
            # The browser reads commands from descriptor 3, and answers on 4.
            self._process = subprocess.Popen(
                ['sh', '-c', 'exec "$@" 3<&0 4>&1 </dev/null >&2', 'sh', program, *flags],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=errors,
                bufsize=0,
                start_new_session=True,
            )
        self._unread, self._count, self._session, self.events = b'', 0, {}, []

    def __enter__(self):
        try:
            tab = self.call('Target.createTarget', url='about:blank')
            self._session = self.call('Target.attachToTarget', flatten=True, **tab)
            for domain in ('Page', 'Network', 'Log', 'Runtime'):
                self.call(f'{domain}.enable')
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        with self._process, suppress(ProcessLookupError):
            os.killpg(self._process.pid, signal.SIGKILL)
        self._profile.cleanup()

    def call(self, method, **params):
        """Send a DevTools command, and return its result."""
        self._count += 1
        message = {'id': self._count, 'method': method, 'params': params, **self._session}
        self._process.stdin.write(json.dumps(message).encode() + b'\0')
        while (answer := self._read()).get('id') != self._count:
            pass
        if 'error' in answer:
            raise RuntimeError(f'{method}: {answer["error"]}')
        return answer['result']

    def _read(self):
        while b'\0' not in self._unread:
            ready = select.select([self._process.stdout], [], [], _PATIENCE)[0]
            if not (more := ready and self._process.stdout.read(1 << 20)):
                raise RuntimeError(f'The browser does not answer. {self._errors.read_text()}')
            self._unread += more
        text, _, self._unread = self._unread.partition(b'\0')
        message = json.loads(text)
        if 'method' in message:
            self.events.append(message)
        return message

    def open(self, path, width, height):
        """Load a file in a window of that size, and wait until it is drawn."""
        size = {'width': width, 'height': height, 'deviceScaleFactor': 1, 'mobile': False}
        self.call('Emulation.setDeviceMetricsOverride', **size)
        self.events.clear()
        self.call('Page.navigate', url=Path(path).resolve().as_uri())
        while not self.seen('Page.loadEventFired'):
            self._read()
        self.evaluate('new Promise(done => requestAnimationFrame(() => setTimeout(done)))')

    def seen(self, method):
        """Return the parameters of each event of one kind."""
        return [event['params'] for event in self.events if event['method'] == method]

    def evaluate(self, script):
        """Return the value of a JavaScript expression."""
        answer = self.call(
            'Runtime.evaluate', expression=script, returnByValue=True, awaitPromise=True
        )
        if 'exceptionDetails' in answer:
            raise RuntimeError(answer['result'].get('description'))
        return answer['result'].get('value')

    def screenshot(self, height, scale=1):
        """Return the top of the page as a PNG."""
        width = self.evaluate('innerWidth')
        clip = {'x': 0, 'y': 0, 'width': width, 'height': height, 'scale': scale}
        shot = self.call('Page.captureScreenshot', clip=clip, captureBeyondViewport=True)
        return base64.b64decode(shot['data'])
