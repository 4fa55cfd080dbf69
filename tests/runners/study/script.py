"""A program that marks no tests, and is killed while a thread waits."""

import os
import signal
import threading


def kill_once_blocked(main: int) -> None:
    frames = __import__("sys")._current_frames
    while frames()[main].f_code.co_name != "wait" or frames()[main].f_back.f_back.f_code.co_name != "<module>":
        os.sched_yield()
    os.kill(os.getpid(), signal.SIGKILL)


threading.Thread(target=kill_once_blocked, args=[threading.get_ident()]).start()
threading.Event().wait(60)  # never ends
