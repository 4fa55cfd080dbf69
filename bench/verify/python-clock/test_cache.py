import time

from cache import Cache


def test_keeps_a_fresh_entry() -> None:
    cache = Cache(lifetime=0.08)
    cache.put("a", "b")
    time.sleep(0.01)
    assert cache.get("a") == "b"
