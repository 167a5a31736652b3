"""A node's line to the terminal."""

import json
import os
import queue
import sys
import threading
from typing import Any

from sysid_ros.report.console_messages import PlainText


class Console:
    """Writes news from a thread, so that a blocked terminal cannot hold up the robot's stop.

    With a file descriptor it writes JSON lines for the `sysid` command to show. Without one, as
    under launch, it prints plain lines.
    """

    def __init__(self, descriptor: int | None) -> None:
        self._descriptor = descriptor
        self._queue: queue.SimpleQueue[dict[str, Any] | None] = queue.SimpleQueue()
        self._thread = threading.Thread(target=self._write, daemon=True)
        self._thread.start()

    def tell(self, kind: str, **fields: Any) -> None:
        """Send a piece of news; see `report.news`."""
        self._queue.put({'kind': kind, **fields})

    def note(self, text: str) -> None:
        """Send a sentence."""
        self.tell('note', text=text)

    def close(self) -> None:
        """Give the last news a moment to go out."""
        self._queue.put(None)
        self._thread.join(2.0)

    def _write(self) -> None:
        plain = PlainText()
        descriptor = sys.stdout.fileno() if self._descriptor is None else self._descriptor
        while news := self._queue.get():
            lines = plain.lines(news) if self._descriptor is None else [json.dumps(news)]
            data = ''.join(line + '\n' for line in lines).encode(errors='replace')
            try:
                while data:
                    data = data[os.write(descriptor, data) :]
            except OSError:
                return  # nobody is reading any more
