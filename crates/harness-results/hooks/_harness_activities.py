"""Reports where a test's threads spend their time, by line of the project's source. _harness_study.py drives it.

A line is written as a wait starts and another as it ends, so a killed process loses nothing; study.rs joins them. They
go to a mapped file, since a write would release the GIL and so change the order of the threads.
"""

from __future__ import annotations

import _thread
import contextlib
import itertools
import mmap
import opcode
import os
import re
import sys
import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    import threading
    from types import FrameType
    from typing import Any, Tuple

    from _harness_study import Study, Trace

    Stack = Tuple[Tuple[str, int, str], ...]

HOOKS = os.path.dirname(__file__)
OWN = "test"
FILE_BYTES = 32 << 20
FRAMES_KEPT = 16
# A line that only computes is reported if it takes this long.
NOTABLE_MS = 0.3
READINGS_PER_LINE = 20

# The standard library's functions that block: the kind of activity, and the parameter that limits it.
BLOCKING = {
    (file, name): (kind, limit)
    for kind, limit, files, names in [
        ("wait", "timeout", "threading.py", "wait wait_for join acquire"),
        ("wait", "timeout", "queue.py multiprocessing/queues.py", "get put join"),
        ("wait", "timeout", "concurrent/futures/_base.py", "result exception wait __exit__"),
        ("wait", "timeout", "concurrent/futures/thread.py concurrent/futures/process.py", "shutdown"),
        ("wait", "timeout", "subprocess.py", "wait communicate"),
        ("wait", "timeout", "multiprocessing/process.py multiprocessing/pool.py", "join get wait"),
        ("wait", "timeout", "multiprocessing/synchronize.py multiprocessing/connection.py", "wait poll recv"),
        ("wait", "timeout", "asyncio/tasks.py", "wait wait_for"),
        ("network", "timeout", "selectors.py", "select"),
        ("sleep", "delay", "asyncio/tasks.py", "sleep"),
        ("spawn", "", "threading.py multiprocessing/process.py", "start"),
        ("spawn", "", "subprocess.py", "_execute_child"),
    ]
    for file in files.split()
    for name in names.split()
}
SOCKET_CALLS = ("recv", "read", "send", "write", "connect", "bind", "listen", "_accept")
SOCKET_TYPES = {"socket", "_SSLSocket"}
FILE_MODULES = {"posix", "io", "_io", "fcntl", "sqlite3"}
# `with` calls a lock without an event that a profile function could see.
TAKES_LOCK = re.compile(rb"\s*with .*(lock|mutex|cond|sem)", re.IGNORECASE)
YIELDS = {opcode.opmap[name] for name in ("YIELD_VALUE", "YIELD_FROM") if name in opcode.opmap}
COROUTINE = 0x80


def is_suspending(frame: FrameType) -> bool:
    """Whether a coroutine's `return` event is an `await`. Pythons differ in where they leave the position."""
    code, at = frame.f_code, frame.f_lasti
    if not code.co_flags & COROUTINE:
        return False
    return any(op in YIELDS for op in code.co_code[max(at - 2, 0) : at + 3 : 2])


class Sleep:
    """Stands in for `time.sleep`, whose argument no event gives. Unlike a function, it never becomes a method."""

    def __init__(self, recorder: Recorder) -> None:
        self.recorder, self.__wrapped__ = recorder, time.sleep
        self.__name__ = self.__qualname__ = "sleep"

    def __call__(self, seconds: float) -> None:
        __tracebackhide__ = True
        thread = self.recorder.threads.get(_thread.get_ident())
        if thread is None or thread.blocked or not self.recorder.study.test:
            return self.__wrapped__(seconds)
        frame = sys._getframe(1)
        activity = thread.block(frame, "sleep", seconds)
        try:
            return self.__wrapped__(seconds)
        finally:
            thread.unblock(activity)

    def __reduce__(self) -> str:
        return "sleep"


Sleep.__module__ = "time"


class Recorder:
    """What the threads of one process share."""

    def __init__(self, study: Study) -> None:
        self.study = study
        # Kept on the instance, where freezegun does not look.
        self.clock, self.monotonic = time.clock_gettime, time.CLOCK_MONOTONIC
        self.ids = itertools.count(1)
        self.threads: dict[int, ThreadRecorder] = {}
        # The lines that started a thread, a pool's job or a task, by the id of that object.
        self.origins: dict[int, Stack] = {}
        self.lock_lines: dict[str, set[int]] = {}
        self.open_file()
        os.register_at_fork(after_in_child=self.after_fork)
        vars(time)["sleep"] = Sleep(self)

    def open_file(self) -> None:
        self.pid = os.getpid()
        with open(f"{HOOKS}/activities.{self.pid}.{time.monotonic_ns()}", "w+b") as file:
            file.truncate(FILE_BYTES)
            self.file = mmap.mmap(file.fileno(), FILE_BYTES)

    def after_fork(self) -> None:
        with contextlib.suppress(OSError):
            self.open_file()
        thread = self.threads.get(_thread.get_ident())
        if thread:
            thread.tid, thread.lane, thread.blocked = self.pid, f"process {self.pid}", False

    def pass_on(self) -> None:
        """The runner's hook has taken the hooks out of the environment, so children get this one back."""
        if os.environ.get("HARNESS_HOOKS") or os.environ.get("HARNESS_STUDY_HELPER"):
            return
        option = "--require " + self.study.encode(HOOKS + "/study.cjs")
        os.environ["HARNESS_STUDY_HELPER"] = "1"
        os.environ["NODE_OPTIONS"] = f"{os.environ.get('NODE_OPTIONS', '')} {option}"
        os.environ["PYTHONPATH"] = ":".join(filter(None, [HOOKS + "/helper", os.environ.get("PYTHONPATH")]))

    def lines_that_lock(self, path: str) -> set[int]:
        lines = self.lock_lines.get(path)
        if lines is None:
            files = self.study.keeping_gil
            text = files.contents(self.study.fsencode(path)) if files else b""
            lines = {number for number, line in enumerate(text.splitlines(), 1) if TAKES_LOCK.match(line)}
            self.lock_lines[path] = lines
        return lines

    def now(self) -> float:
        return self.clock(self.monotonic) * 1000

    def write(self, record: dict[str, object]) -> None:
        # A full file takes no more.
        with contextlib.suppress(ValueError):
            self.file.write(f"{self.study.encode(record)}\n".encode())

    def thread(self, thread: threading.Thread | None) -> ThreadRecorder:
        """For the calling thread; `None` is the one that runs the test."""
        recorder = self.threads[_thread.get_ident()] = ThreadRecorder(self, thread)
        return recorder


class Line:
    """One stretch of one line, which ends when it calls the project's code or blocks."""

    __slots__ = ("frame", "id", "kind", "number", "start")

    def __init__(self, frame: FrameType, start: float) -> None:
        self.frame, self.number, self.start = frame, frame.f_lineno, start
        self.kind = "work"
        # Set if its start is written already.
        self.id: int | None = None


class ThreadRecorder:
    def __init__(self, recorder: Recorder, thread: threading.Thread | None) -> None:
        self.recorder, self.study = recorder, recorder.study
        self.tid = _thread.get_native_id()
        self.lane = thread.name if thread else f"process {recorder.pid}" if self.study.is_helper else OWN
        self.origin = recorder.origins.pop(id(thread), ())
        self.line: Line | None = None
        self.blocked = False
        # What each suspended coroutine waits in, by the id of its frame.
        self.awaits: dict[int, int | None] = {}
        self.inner_await = False
        self.builtin_wait: tuple[object, int | None] | None = None
        self.readings: dict[tuple[int, int], int] = {}
        if thread:
            # It ties the thread to the line that started it, even if it never runs the project's code.
            self.finish(self.start(None, "work", detail="starts"))

    def stack(self, frame: FrameType | None, number: int | None = None) -> tuple[Stack, str]:
        """The project's frames from this one outwards, and their lane."""
        frames: list[tuple[str, int, str]] = []
        origin, lane = self.origin, self.lane
        while frame:
            source = self.study.source(frame.f_code)
            if source.owner == "project":
                frames.append((source.file, number or frame.f_lineno or 0, frame.f_code.co_name))
            elif source.file == "asyncio/events.py" and frame.f_code.co_name == "_run":
                origin, lane = self.task_of(frame.f_locals["self"], frames)
                if lane != self.lane:
                    break
            frame, number = frame.f_back, None
        return (*frames, *origin)[:FRAMES_KEPT], lane

    def task_of(self, handle: Any, frames: list[tuple[str, int, str]]) -> tuple[Stack, str]:  # noqa: ANN401
        """A task has a lane of its own, unless the thread is running the loop for its sake."""
        task = getattr(handle._callback, "__self__", None)
        if not hasattr(task, "get_coro"):
            return (), "callbacks"
        callbacks = {getattr(entry[0], "__name__", "") for entry in getattr(task, "_callbacks", None) or ()}
        name = (self.study.test or ("", ""))[1].partition("[")[0].rpartition(" ")[2]
        if "_run_until_complete_cb" in callbacks or any(function == name for _, _, function in frames):
            return self.origin, self.lane
        return self.recorder.origins.get(id(task.get_coro()), ()), task.get_name()  # type: ignore[union-attr]

    def start(self, frame: FrameType | None, kind: str, number: int | None = None, **more: object) -> int | None:
        stack, lane = self.stack(frame, number)
        test = self.study.test
        if not stack or not test:
            return None
        recorder = self.recorder
        activity = next(recorder.ids)
        recorder.write(
            {
                "id": activity,
                "test": {"file": test[0], "name": test[1]} if test[0] else None,
                "pid": recorder.pid,
                "tid": self.tid,
                "lane": lane,
                "kind": kind,
                "start_ms": recorder.now(),
                "stack": [{"file": file, "line": line, "function": name} for file, line, name in stack],
                **more,
            }
        )
        return activity

    def finish(self, activity: int | None) -> None:
        if activity:
            self.recorder.write({"id": activity, "tid": self.tid, "end_ms": self.recorder.now()})

    def end_line(self) -> None:
        line, self.line = self.line, None
        if line is None:
            return
        end = self.recorder.now()
        if line.id:
            self.finish(line.id)
        elif end - line.start >= NOTABLE_MS:
            self.start(line.frame, line.kind, line.number, start_ms=line.start, end_ms=end)

    def resume_line(self, frame: FrameType | None) -> None:
        """The nearest line of the project's is running again."""
        while frame and self.study.source(frame.f_code).owner != "project":
            if frame.f_code.co_name == "_run_once":
                return
            frame = frame.f_back
        # A frame that began before the test gets no event that would end its line.
        if frame and frame.f_trace and self.study.events_left > 0:
            self.line = Line(frame, self.recorder.now())

    def on_line(self, frame: FrameType) -> None:
        self.end_line()
        if self.awaits:
            self.finish(self.awaits.pop(id(frame), None))
        self.inner_await = False
        self.line = Line(frame, self.recorder.now())
        if self.line.number in self.recorder.lines_that_lock(frame.f_code.co_filename):
            self.line.id = self.start(frame, "wait")

    def on_return(self, frame: FrameType) -> None:
        self.end_line()
        if not is_suspending(frame):
            if self.awaits:
                self.finish(self.awaits.pop(id(frame), None))
            self.resume_line(frame.f_back)
        elif not self.inner_await and id(frame) not in self.awaits:
            self.awaits[id(frame)] = self.start(frame, "wait")
            self.inner_await = True

    def block(self, frame: FrameType, kind: str, seconds: object, detail: str | None = None) -> int | None:
        self.blocked = True
        self.end_line()
        return self.start(frame, kind, limit_ms=milliseconds(seconds), detail=detail)

    def unblock(self, activity: int | None) -> None:
        self.finish(activity)
        self.resume_line(sys._getframe())
        self.blocked = False

    def on_standard_call(self, frame: FrameType, file: str) -> Trace | None:
        name = frame.f_code.co_name
        self.follow_origin(frame, file, name)
        blocking = BLOCKING.get((file, name))
        if blocking is None or self.blocked:
            return None
        kind, limit = blocking
        if frame.f_back and frame.f_back.f_code.co_name == "_run_once":
            # An event loop waits for its tasks, each of which has an activity of its own.
            return None
        if frame.f_code.co_flags & COROUTINE:
            if id(frame) not in self.awaits:
                self.awaits[id(frame)] = self.start(frame, kind, limit_ms=milliseconds(frame.f_locals.get(limit)))
            return self.on_awaited
        # A timer's thread waits for a cancellation that seldom comes.
        if frame.f_back and frame.f_back.f_code.co_name == "run" and "interval" in frame.f_back.f_code.co_names:
            kind = "sleep"
        seconds = frame.f_locals.get(limit)
        if kind == "wait" and (milliseconds(seconds) == 0 or frame.f_locals.get("block") is False):
            return None
        activity = self.block(frame, kind, seconds)

        def on_event(frame: FrameType, event: str, arg: object) -> Trace:
            if event == "return":
                self.unblock(activity)
            return on_event

        return on_event

    def on_awaited(self, frame: FrameType, event: str, arg: object) -> Trace:
        if event == "return":
            self.inner_await = is_suspending(frame)
            if not self.inner_await:
                self.finish(self.awaits.pop(id(frame), None))
        return self.on_awaited

    def follow_origin(self, frame: FrameType, file: str, name: str) -> None:
        """Carries a stack over to the thread, the pool's job or the task that it starts."""
        origins = self.recorder.origins
        if (file, name) == ("threading.py", "start"):
            origins[id(frame.f_locals["self"])] = self.stack(frame)[0]
        elif (file, name) == ("asyncio/base_events.py", "create_task"):
            origins[id(frame.f_locals["coro"])] = self.stack(frame)[0]
        elif file == "concurrent/futures/thread.py" and name == "__init__":
            origins[id(frame.f_locals["self"])] = self.stack(frame)[0]
        elif file == "concurrent/futures/thread.py" and name == "run":
            self.origin = origins.pop(id(frame.f_locals["self"]), ())

    def on_builtin(self, frame: FrameType, event: str, function: object) -> None:
        if event != "c_call":
            if self.builtin_wait and self.builtin_wait[0] is frame:
                self.unblock(self.builtin_wait[1])
                self.builtin_wait = None
            return
        if self.blocked:
            return
        name, owner = getattr(function, "__name__", ""), getattr(function, "__self__", None)
        kind = type(owner).__name__
        if kind in SOCKET_TYPES and name.startswith(SOCKET_CALLS):
            self.builtin_wait = frame, self.block(frame, "network", None, name)
        elif (kind, name) in (("lock", "acquire"), ("RLock", "acquire"), ("SimpleQueue", "get")):
            # The libraries' own locks, such as logging's, are no part of a test's design.
            if self.study.source(frame.f_code).owner == "project":
                self.builtin_wait = frame, self.block(frame, "wait", None)
        elif self.line:
            module = getattr(owner, "__name__", "") if kind == "module" else type(owner).__module__
            if module in FILE_MODULES and name not in ("fspath", "getpid"):
                self.line.kind = "file"

    def begin_reading(self, frame: FrameType) -> int | None:
        key = id(frame.f_code), frame.f_lineno
        count = self.readings[key] = self.readings.get(key, 0) + 1
        return self.start(frame, "clock") if count <= READINGS_PER_LINE else None


def milliseconds(seconds: object) -> float | None:
    return seconds * 1000 if isinstance(seconds, (int, float)) and 0 <= seconds < 1e9 else None
