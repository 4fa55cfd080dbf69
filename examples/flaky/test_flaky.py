"""Passes on an idle machine, and fails when the background thread runs late."""

import time

from outbox import Outbox

outbox = Outbox()
outbox.send("hello")
time.sleep(0.1)  # more than twice what delivery takes
assert outbox.delivered == ["hello"], "the mail has not been delivered"
print("ok")
