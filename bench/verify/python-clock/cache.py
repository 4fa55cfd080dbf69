import time
from collections.abc import Callable


class Cache:
    def __init__(self, lifetime: float, clock: Callable[[], float] = time.monotonic) -> None:
        self.lifetime, self.clock = lifetime, clock
        self.entries: dict[str, tuple[str, float]] = {}

    def put(self, key: str, value: str) -> None:
        self.entries[key] = (value, self.clock() + self.lifetime)

    def get(self, key: str) -> str | None:
        value, expiry = self.entries[key]
        return value if self.clock() < expiry else None
