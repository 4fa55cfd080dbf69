"""While a test is under study, tells the tracer of lines and clock readings, so that it can hold a thread there.

study.rs writes the study.json that says which tests those are. Lines come from `sys.settrace`, and clock readings from
`sys.setprofile`, which sees calls of C functions: nothing that a test could mock or compare is replaced.
"""

from __future__ import annotations

import _thread
import contextlib
import json
import os
import sys
import threading
import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType, FrameType
    from typing import Any, Callable, Optional

    from _harness_activities import Recorder, ThreadRecorder

    Trace = Callable[[FrameType, str, Any], Optional["Trace"]]

HOOKS = os.path.dirname(__file__)
MARK_OFFSET = 0x4841524B
APPEND, READ = os.O_WRONLY | os.O_APPEND | os.O_CLOEXEC, os.O_RDONLY | os.O_CLOEXEC
WHOLE_COMMAND = ("", "(the command)")
# Set in what a test starts, which reports activities but no points.
HELPER = "HARNESS_STUDY_HELPER"
# The work that one run of a test may spend, in trace events of about 0.4 µs, and what a point costs in them.
EVENTS_PER_TEST = 200_000
EVENTS_PER_POINT = 150
# Activities are asked for in few runs, which may be slower.
EVENTS_WITH_ACTIVITIES = 1_000_000
# How far up the stack a line of the project's own is looked for.
PLACE_DEPTH = 8

PROJECT, DEPENDENCY, RUNNER, STANDARD = "project", "dependency", "runner", "standard"
RUNNERS = ("_pytest/", "pytest_", "pluggy/", "xdist/", "coverage/", "freezegun/", "time_machine")
TOOLS = {"pytest", "py.test", "pip", "tox", "nox", "poetry", "pdm", "hatch", "pipenv"}
TIME_CLOCKS = {name + unit for name in ("time", "monotonic", "perf_counter", "clock_gettime") for unit in ("", "_ns")}
CLOCKS = TIME_CLOCKS | {"now", "utcnow", "today"}
# The functions of the standard library that start a thread or a process.
STARTERS = {("threading.py", "start"), ("subprocess.py", "_execute_child"), ("multiprocessing/process.py", "start")}


class Source:
    """What is known of one function's code."""

    def __init__(self, study: Study, code: CodeType) -> None:
        # Kept, so that no other code takes its id.
        self.code = code
        self.owner, self.file = study.locate(code.co_filename)
        self.starts_other = self.owner is STANDARD and (self.file, code.co_name) in STARTERS
        self.imports = self.owner is STANDARD and code.co_name == "_find_and_load"
        lines = study.only_lines.get(self.file)
        self.holds_place = bool(lines and lines & study.lines_of(code))


class Files:
    """File calls that keep the GIL. Python's own release it, which lets another thread in at every point."""

    def __init__(self) -> None:
        import ctypes

        libc = ctypes.PyDLL(None)
        self.open, self.close, self.read, self.pwrite = libc.open, libc.close, libc.read, libc.pwrite64
        self.pwrite.argtypes = ctypes.c_int, ctypes.c_char_p, ctypes.c_size_t, ctypes.c_int64
        self.buffer = ctypes.create_string_buffer

    def append(self, path: bytes, line: bytes) -> None:
        """No descriptor stays open, since a test may count them or close them all."""
        fd = self.open(path, APPEND)
        if fd >= 0:
            self.pwrite(fd, line, len(line), MARK_OFFSET)
            self.close(fd)

    def contents(self, path: bytes) -> bytes:
        fd = self.open(path, READ)
        chunks, buffer = [], self.buffer(1 << 16)
        while (length := self.read(fd, buffer, len(buffer))) > 0:
            chunks.append(buffer.raw[:length])
        self.close(fd)
        return b"".join(chunks)


class Study:
    def __init__(self) -> None:
        # Kept on the instance, where freezegun and pyfakefs do not look.
        self.open, self.pwrite, self.close, self.listdir = os.open, os.pwrite, os.close, os.listdir
        self.read, self.normpath, self.fsencode = os.read, os.path.normpath, os.fsencode
        self.keeping_gil: Files | None = None
        self.encode = json.JSONEncoder(separators=(",", ":")).encode
        self.marks = os.fsencode(os.environ.get("HARNESS_MARKS") or HOOKS + "/marks")
        with open(HOOKS + "/study.json", "rb") as file:
            config = json.load(file)
        self.root: str = config["root"].rstrip("/") + "/"
        self.cwd = os.getcwd()
        self.standard = os.path.dirname(os.__file__) + "/"
        self.tests = None if config["tests"] is None else {(test["file"], test["name"]) for test in config["tests"]}
        self.only = None if config["places"] == "all" else set(config["places"]["only"])
        self.only_lines: dict[str, set[int]] = {}
        for place in self.only or ():
            name, _, line = place.rpartition(":")
            if name.endswith(".py") and line.isdigit():
                self.only_lines.setdefault(name, set()).add(int(line))
        self.reports_per_place = 3 if self.only is None else 4000
        self.is_helper = bool(config["activities"] and os.environ.get(HELPER))
        self.recorder: Recorder | None = load("_harness_activities").Recorder(self) if config["activities"] else None
        self.files: dict[str, tuple[str, str]] = {}
        self.sources: dict[int, Source] = {}
        self.test: tuple[str, str] | None = None
        self.test_thread = self.run = 0
        self.events_left = 0
        self.has_company = False
        self.own: ThreadTracer | None = None

    def covers(self, test: tuple[str, str]) -> bool:
        return self.tests is None or test in self.tests

    def locate(self, filename: str) -> tuple[str, str]:
        """Whose a file is, and its name: from the root, or from the folder that it is installed in."""
        found = self.files.get(filename)
        if found is None:
            path = self.normpath(filename if filename.startswith("/") else self.cwd + "/" + filename)
            _, installed, name = path.replace("/dist-packages/", "/site-packages/").rpartition("/site-packages/")
            if filename.startswith("<") or path.startswith(HOOKS + "/"):
                found = STANDARD, filename
            elif installed:
                found = RUNNER if name.startswith(RUNNERS) else DEPENDENCY, "site-packages/" + name
            elif path.startswith(self.standard):
                found = STANDARD, path[len(self.standard) :]
            elif path.startswith(self.root) and path.endswith(".py"):
                found = PROJECT, path[len(self.root) :]
            else:
                found = DEPENDENCY, path
            self.files[filename] = found
        return found

    def source(self, code: CodeType) -> Source:
        source = self.sources.get(id(code))
        if source is None:
            source = self.sources[id(code)] = Source(self, code)
        return source

    @staticmethod
    def lines_of(code: CodeType) -> set[int | None]:
        if sys.version_info >= (3, 10):
            return {line for _, _, line in code.co_lines()}
        return {line for _, line in __import__("dis").findlinestarts(code)}

    def write(self, letter: str, *fields: str) -> None:
        """Only a place that is asked for by name can be held, so only there may other threads run meanwhile."""
        line = f"{letter}{self.encode(fields)}\n".encode()
        if self.keeping_gil and (letter == "N" or self.only is None):
            self.keeping_gil.append(self.marks, line)
            return
        try:
            fd = self.open(self.marks, APPEND)
            try:
                self.pwrite(fd, line, MARK_OFFSET)
            finally:
                self.close(fd)
        except OSError:
            pass

    def finds_company(self) -> bool:
        """Whether the process has a second thread or a child."""
        try:
            threads = self.listdir("/proc/self/task")
            fd = self.open(f"/proc/self/task/{threads[0]}/children", 0)
        except OSError:
            return len(sys._current_frames()) > 1
        try:
            return len(threads) > 1 or bool(self.read(fd, 1))
        finally:
            self.close(fd)

    def begin(self, test: tuple[str, str]) -> None:
        if self.only is not None and not self.only_lines and not self.recorder:
            # Threads still give their names.
            self.events_left = 0
        else:
            self.events_left = EVENTS_WITH_ACTIVITIES if self.recorder else EVENTS_PER_TEST
        if self.run == 0:
            with contextlib.suppress(ImportError, OSError, AttributeError):
                self.keeping_gil = Files()
        self.test, self.test_thread = test, _thread.get_ident()
        self.run += 1
        self.has_company = self.finds_company()
        if getattr(threading, "_profile_hook", None) is None:
            # Threads that exist already can be reached only from Python 3.12 on.
            reach_all = self.events_left > 0 and sys.getprofile() is None
            everywhere = getattr(threading, "setprofile_all_threads", None) if reach_all else None
            (everywhere or threading.setprofile)(self.enter_thread)
        if sys.getprofile() == self.enter_thread:
            sys.setprofile(None)
        if self.events_left > 0:
            self.own = ThreadTracer(self, None)
            self.own.attach()

    def end(self) -> None:
        if self.own:
            self.own.detach()
        self.own = self.test = None
        self.events_left = 0
        if getattr(threading, "_profile_hook", None) == self.enter_thread:
            threading.setprofile(None)

    def enter_thread(self, frame: FrameType, event: str, arg: object) -> None:
        """The first event of a thread other than the test's."""
        sys.setprofile(None)
        if self.test is None or _thread.get_ident() == self.test_thread:
            return
        thread = vars(threading)["_active"].get(_thread.get_ident())
        if thread and not self.is_helper:
            self.write("N", thread.name)
        if self.events_left > 0 or self.recorder:
            tracer = ThreadTracer(self, thread or threading.current_thread())
            tracer.attach()
            if event == "call" and tracer.has_lines:
                frame.f_trace = tracer.on_call(frame, event, arg)


class ThreadTracer:
    """The trace and profile functions of one thread."""

    def __init__(self, study: Study, thread: threading.Thread | None) -> None:
        self.study = study
        self.recorder: ThreadRecorder | None = study.recorder.thread(thread) if study.recorder else None
        self.run = study.run
        self.reports: dict[tuple[str, str], int] = {}
        # With only some places asked for, nothing but the functions that hold them is followed.
        self.follows_all = study.only is None or self.recorder is not None
        self.depth_in_places = 0
        self.importing = False
        # coverage.py or a debugger may own the trace function, and a profiler the other.
        self.has_lines = sys.gettrace() is None or isinstance(getattr(sys.gettrace(), "__self__", None), ThreadTracer)
        self.may_profile = sys.getprofile() is None
        self.followed: dict[FrameType, tuple[Trace, int]] = {}

    def attach(self) -> None:
        if self.has_lines:
            sys.settrace(self.on_call)
        self.set_profile()

    def set_profile(self) -> None:
        if not self.may_profile:
            return
        if not self.has_lines:
            sys.setprofile(self.on_profile_alone)
        else:
            wanted = (self.follows_all or self.depth_in_places > 0) and not self.importing
            sys.setprofile(self.on_profile if wanted and self.study.events_left > 0 else None)

    def detach(self) -> None:
        if self.recorder:
            self.recorder.end_line()
        if sys.gettrace() == self.on_call:
            sys.settrace(None)
        if getattr(sys.getprofile(), "__self__", None) is self:
            sys.setprofile(None)
        self.may_profile = False
        self.followed.clear()

    def point(self, frame: FrameType, kind: str, place: str) -> None:
        study = self.study
        if study.is_helper or (study.only is not None and place not in study.only):
            return
        if self.run != study.run:
            self.run = study.run
            self.reports.clear()
        count = self.reports[kind, place] = self.reports.get((kind, place), 0) + 1
        if count <= study.reports_per_place:
            if study.only is None:
                study.events_left -= EVENTS_PER_POINT
            study.write("P", kind, place)
            if sys.version_info < (3, 11):
                # Python is about to write back its copy of the variables, which another thread may have changed since.
                frame.f_locals  # noqa: B018

    def on_call(self, frame: FrameType, event: str, arg: object) -> Trace | None:
        if self.importing:
            return None
        study = self.study
        if study.events_left <= 0 and not (self.recorder and study.test):
            self.detach()
            return None
        source = study.sources.get(id(frame.f_code)) or study.source(frame.f_code)
        if self.follows_all:
            study.events_left -= 1
        if source.owner is STANDARD:
            if source.imports:
                return self.begin_import(frame)
            if source.starts_other:
                study.has_company = True
            return self.recorder.on_standard_call(frame, source.file) if self.recorder else None
        if self.follows_all:
            if source.owner is not PROJECT or study.events_left <= 0:
                return None
            if self.recorder:
                self.recorder.end_line()
            return self.on_line
        if not source.holds_place:
            return None
        self.depth_in_places += 1
        self.set_profile()
        return self.on_line

    def begin_import(self, frame: FrameType) -> Trace:
        """An import would use up the test's allowance, and seldom races."""
        self.importing = True
        self.set_profile()
        if self.has_lines:
            frame.f_trace_lines = False
        return self.on_import

    def on_import(self, frame: FrameType, event: str, arg: object) -> Trace:
        if event == "return":
            self.importing = False
            self.set_profile()
        return self.on_import

    def on_line(self, frame: FrameType, event: str, arg: object) -> Trace | None:
        study = self.study
        if study.events_left <= 0:
            if self.recorder:
                self.recorder.end_line()
            if self.has_lines:
                frame.f_trace_lines = False
        elif event == "line":
            if self.follows_all:
                study.events_left -= 2
            if self.recorder:
                self.recorder.on_line(frame)
            if study.has_company:
                source = study.source(frame.f_code)
                if source.owner is PROJECT:
                    self.point(frame, "line", f"{source.file}:{frame.f_lineno}")
        elif event == "return":
            if self.recorder:
                self.recorder.on_return(frame)
            elif not self.follows_all:
                self.depth_in_places -= 1
                self.set_profile()
        return self.on_line

    def on_profile(self, frame: FrameType, event: str, function: object) -> None:
        study = self.study
        if self.follows_all:
            study.events_left -= 1
        if study.events_left <= 0:
            if self.has_lines:
                sys.setprofile(None)
        elif event == "c_return" and getattr(function, "__name__", "") in CLOCKS and is_clock(function):
            self.after_reading(frame)
        elif self.recorder and event[1] == "_":
            self.recorder.on_builtin(frame, event, function)

    def on_profile_alone(self, frame: FrameType, event: str, arg: object) -> None:
        """Stands in for the trace function too. It sees only the lines that call something."""
        caller = frame.f_back if event == "call" else frame
        if caller in self.followed and event != "return":
            trace, line = self.followed[caller]
            if line != caller.f_lineno:
                self.followed[caller] = trace, caller.f_lineno
                trace(caller, "line", None)
        if event == "call":
            local = self.on_call(frame, event, arg)
            if local:
                self.followed[frame] = local, 0
        elif event == "return":
            if frame in self.followed:
                self.followed.pop(frame)[0](frame, event, arg)
        elif not self.importing:
            self.on_profile(frame, event, arg)

    def after_reading(self, reader: FrameType) -> None:
        """Its place is the project's line that led to it, or else the dependency's line that made it."""
        study = self.study
        if study.source(reader.f_code).owner not in (PROJECT, DEPENDENCY):
            return
        at = frame = reader
        for _ in range(PLACE_DEPTH):
            if study.source(frame.f_code).owner is PROJECT:
                at = frame
                break
            frame = frame.f_back or frame
        reading = self.recorder.begin_reading(reader) if self.recorder else None
        self.point(reader, "clock", f"{study.source(at.f_code).file}:{at.f_lineno}")
        if self.recorder:
            self.recorder.finish(reading)


def is_clock(function: object) -> bool:
    owner = getattr(function, "__self__", None)
    return owner is time or (isinstance(owner, type) and owner.__module__ == "datetime")


def load(name: str) -> Any:  # noqa: ANN401 (a module)
    """The hooks' folder is not on the path."""
    module = type(sys)(name)
    module.__file__ = f"{HOOKS}/{name}.py"
    with open(module.__file__, "rb") as source:
        exec(compile(source.read(), module.__file__, "exec"), vars(module))
    return module


def is_plain_script() -> bool:
    """Whether this process runs a program that no runner's hook will mark."""
    with open("/proc/self/cmdline", "rb") as file:
        words = os.fsdecode(file.read()).split("\0")
    # A worker of xdist reads its program from its input.
    return not any(os.path.basename(word) in TOOLS or "exec(eval(sys.stdin" in word for word in words[:6])


STUDY = Study()


def on_mark(edge: str, test: tuple[str, str]) -> None:
    """A runner's hook calls this after it marks a test's beginning, and before it marks the end."""
    if STUDY.test:
        STUDY.end()
    if STUDY.recorder:
        STUDY.recorder.pass_on()
    if edge == "B" and STUDY.covers(test):
        STUDY.begin(test)


if STUDY.is_helper or (STUDY.covers(WHOLE_COMMAND) and is_plain_script()):
    __import__("atexit").register(STUDY.end)
    STUDY.begin(WHOLE_COMMAND)
