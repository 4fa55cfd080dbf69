"""Nothing but futex calls: two threads hand a turn back and forth."""

import threading

ROUNDS = 20_000
ping, pong = threading.Semaphore(0), threading.Semaphore(0)


def answer() -> None:
    for _ in range(ROUNDS):
        ping.acquire()
        pong.release()


threading.Thread(target=answer).start()
for _ in range(ROUNDS):
    ping.release()
    pong.acquire()
