"""An outbox that delivers mail on a background thread."""

import threading
import time


class Outbox:
    def __init__(self) -> None:
        self.delivered: list[str] = []
        self.idle = threading.Event()

    def send(self, message: str) -> None:
        self.idle.clear()
        threading.Thread(target=self._deliver, args=(message,)).start()

    def _deliver(self, message: str) -> None:
        for _step in ("connect", "greet", "transfer", "quit"):
            time.sleep(0.01)
        self.delivered.append(message)
        self.idle.set()
