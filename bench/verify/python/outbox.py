import threading
import time


class Outbox:
    def __init__(self) -> None:
        self.delivered: list[str] = []
        self.idle = threading.Event()

    def send(self, message: str) -> threading.Thread:
        worker = threading.Thread(target=self.deliver, args=(message,))
        worker.start()
        return worker

    def deliver(self, message: str) -> None:
        time.sleep(0.015)
        self.delivered.append(message)
        self.idle.set()
