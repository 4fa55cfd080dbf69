import time

from outbox import Outbox


def test_delivers() -> None:
    outbox = Outbox()
    outbox.send("hello")
    time.sleep(0.08)
    assert outbox.delivered == ["hello"]
