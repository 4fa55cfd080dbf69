"""The same test, waiting on a signal."""

from outbox import Outbox

outbox = Outbox()
outbox.send("hello")
outbox.idle.wait(timeout=10)
assert outbox.delivered == ["hello"], "the mail has not been delivered"
print("ok")
