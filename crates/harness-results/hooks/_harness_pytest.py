"""The pytest plugin: writes marks and results from the process that runs the tests. journal.rs reads the lines."""

from __future__ import annotations

import contextlib
import json
import os
import sys
import time
from pathlib import Path
from typing import TYPE_CHECKING

from _harness_environment import claim
from pluggy import HookimplMarker

if TYPE_CHECKING:
    from collections.abc import Generator

    import pytest
    from pluggy import Result

HOOKS = os.path.dirname(__file__)
MARK_OFFSET = 0x4841524B
MESSAGE_LIMIT = 8000
NO_TESTS_COLLECTED = 5
KEEP_POLL_SECONDS = 0.02
hookimpl = HookimplMarker("pytest")


class Journal:
    def __init__(self) -> None:
        # Kept on the instance, where freezegun and pyfakefs do not look.
        self.open, self.pwrite, self.close = os.open, os.pwrite, os.close
        self.access, self.sleep = os.access, time.sleep
        self.clock, self.monotonic = time.clock_gettime, time.CLOCK_MONOTONIC
        self.flags = os.O_WRONLY | os.O_APPEND
        self.encode = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode
        self.epoch = time.time() - self.clock(self.monotonic)
        self.marks = os.environ.get("HARNESS_MARKS", HOOKS + "/marks")
        self.study = sys.modules.get("_harness_study")

    def append(self, path: str, line: str, offset: int) -> None:
        """No descriptor stays open, since a test may count them or close them all."""
        try:
            fd = self.open(path, self.flags)
            try:
                self.pwrite(fd, (line + "\n").encode(errors="replace"), offset)
            finally:
                self.close(fd)
        except OSError:
            pass

    def mark(self, edge: str, test: tuple[str, str]) -> None:
        self.append(self.marks, edge + self.encode(test), MARK_OFFSET)

    def tell_study(self, edge: str, test: tuple[str, str]) -> None:
        if self.study:
            with contextlib.suppress(Exception):
                self.study.on_mark(edge, test)

    def begin(self, test: tuple[str, str]) -> None:
        self.record(test, "began")
        self.mark("B", test)
        self.tell_study("B", test)

    def end(self, test: tuple[str, str], failed: bool) -> None:
        edge = "F" if failed else "E"
        self.tell_study(edge, test)
        self.mark(edge, test)

    def announce(self, state: str) -> None:
        """Tells runners.rs of pytest. `reporting` promises that each test which it runs will be recorded."""
        line = {"runner": "pytest", "version": sys.modules["_pytest"].__version__, "state": state}
        self.append(HOOKS + "/journal", self.encode(line), 0)

    def keeps_failures(self) -> bool:
        return self.access(HOOKS + "/keep", os.F_OK)

    def record(self, test: tuple[str, str], step: str, message: str | None = None) -> None:
        at = (self.epoch + self.clock(self.monotonic)) * 1000
        event = {"file": test[0], "name": test[1], "step": step, "at": at, "message": message}
        self.append(HOOKS + "/journal", self.encode(event), 0)


def describe(report: pytest.TestReport | pytest.CollectReport) -> str:
    text = str(report.longrepr)
    crash = getattr(report.longrepr, "reprcrash", None)
    errors = [line[1:].strip() for line in text.splitlines() if line.startswith("E  ")]
    headline = crash.message if crash else "".join(errors[-1:])
    # Cut between words, since the stump of a secret would not be recognised and masked.
    half = MESSAGE_LIMIT // 2
    if len(headline) > half:
        headline = headline[:half].rsplit(" ", 1)[0]
    if len(text) > half:
        text = text[-half:].split(" ", 1)[-1]
    return f"{headline}\n{text}".strip()


def path_of(item: pytest.Item | pytest.File) -> str:
    return str(getattr(item, "path", None) or item.fspath)


def name_of(nodeid: str) -> str:
    names, bracket, parameters = nodeid.partition("::")[2].partition("[")
    return names.replace("::", " > ") + bracket + parameters or "(the file)"


class Reporter:
    def __init__(self, config: pytest.Config) -> None:
        self.config = config
        self.journal = Journal()
        with open(HOOKS + "/root", "rb") as root:
            self.root = os.fsdecode(root.read())
        self.rootdir = str(config.rootpath)
        self.taken: dict[str, str] = {}
        self.ids: dict[pytest.Item, tuple[str, str]] = {}
        self.running: tuple[str, str] | None = None
        self.ending: str | None = None
        self.failed = False
        self.kept: tuple[str, str] | None = None

    def identify(self, nodeid: str) -> tuple[str, str]:
        return os.path.relpath(os.path.join(self.rootdir, nodeid.partition("::")[0]), self.root), name_of(nodeid)

    def pytest_sessionstart(self) -> None:
        self.journal.announce("reporting")
        # The controller of xdist must pass the hooks on to its workers.
        if not self.config.pluginmanager.has_plugin("dsession"):
            self.taken = claim()

    def pytest_unconfigure(self) -> None:
        os.environ.update(self.taken)

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed:
            self.journal.record(self.identify(report.nodeid), "failed", describe(report))
        elif report.skipped:
            self.journal.record(self.identify(report.nodeid), "skipped")

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        if not self.ids:
            self.name_tests(session.items)

    def name_tests(self, items: list[pytest.Item]) -> None:
        # Paths are worked out now, before a test can mock os.path; outside the rootdir, a node id has none.
        paths = [path_of(item) for item in items]
        relative = {path: os.path.relpath(path, self.root) for path in set(paths)}
        uses: dict[tuple[str, str], int] = {}
        for item, path in zip(items, paths):
            test = relative[path], name_of(item.nodeid)
            uses[test] = uses.get(test, 0) + 1
            self.ids[item] = test if uses[test] == 1 else (test[0], f"{test[1]} #{uses[test]}")

    @hookimpl(hookwrapper=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, object, None]:
        test = self.running = self.ids.get(item) or self.identify(item.nodeid)
        self.ending, self.failed = None, False
        self.journal.begin(test)
        yield
        self.journal.end(test, self.failed)
        if self.ending:
            self.journal.record(test, self.ending)
        self.running = None

    @hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self) -> Generator[None, Result[pytest.TestReport], None]:
        outcome = yield
        if outcome.excinfo or not self.running or self.kept:
            return
        report = outcome.get_result()
        if report.failed and report.when != "teardown" and self.journal.keeps_failures():
            self.kept = self.running
            self.journal.record(self.kept, "kept")

    @hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_teardown(self) -> Generator[None, object, None]:
        """By now pytest-timeout and faulthandler have stopped their clocks, as they do for a debugger."""
        if self.kept:
            while self.journal.keeps_failures():
                self.journal.sleep(KEEP_POLL_SECONDS)
            self.journal.record(self.kept, "released")
            self.kept = None
        yield

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        # The controller of xdist hears every report again, but only a worker's crash is news.
        if self.running is None and report.when in ("setup", "call", "teardown"):
            return
        test = self.running or self.identify(report.nodeid)
        if report.failed:
            self.journal.record(test, "failed", describe(report))
            self.ending, self.failed = "failed", True
        elif str(report.outcome) == "rerun":
            self.journal.record(test, "retrying", describe(report))
            self.ending, self.failed = None, True
        elif hasattr(report, "context"):
            pass  # A subtest that passes or skips says nothing of its test.
        elif report.skipped or report.when == "call":
            self.ending = report.outcome


class Focus:
    """While a failure is replayed, only a part of the suite needs to run. focus.rs then writes `focus.json`."""

    def __init__(self, reporter: Reporter) -> None:
        self.reporter = reporter
        with open(HOOKS + "/focus.json", "rb") as file:
            focus = json.load(file)
        self.files = set(focus["files"])
        self.tests = {(test["file"], test["name"]) for test in focus["tests"]}
        self.repeats = focus["repeats"] if self.tests else 0
        self.repeating = False

    @hookimpl(hookwrapper=True)
    def pytest_collect_file(self, parent: pytest.Collector) -> Generator[None, Result[list[pytest.File]], None]:
        """The other files are not even imported."""
        outcome = yield
        if not outcome.excinfo:
            files = outcome.get_result()
            files[:] = [file for file in files if self.wants_file(file) or self.must_collect(file)]

    def must_collect(self, file: pytest.File) -> bool:
        """pytest fails without a file that the command names. Before 8, it finds a package by its __init__.py."""
        path = path_of(file)
        return path.endswith("/__init__.py") or file.session.isinitpath(Path(path))

    def wants_file(self, node: pytest.Item | pytest.File) -> bool:
        return os.path.realpath(path_of(node)) in self.files

    @hookimpl(trylast=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        self.reporter.name_tests(items)
        ids = self.reporter.ids
        items[:] = [item for item in items if self.wants_file(item) and (not self.tests or ids[item] in self.tests)]

    @hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, object, None]:
        if not self.repeating:
            self.repeating = True
            for _ in range(self.repeats):
                # With its parent as the next item, only the test's own fixtures are torn down.
                item.ihook.pytest_runtest_protocol(item=item, nextitem=item.parent)
                # A method gets a new instance of its class.
                if vars(item).pop("_instance", None) is not None:
                    vars(item)["_obj"] = None
            self.repeating = False
        yield

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        # An earlier runner in a chained script may have none of the tests, and must still pass.
        if session.exitstatus == NO_TESTS_COLLECTED:
            session.exitstatus = 0


def pytest_configure(config: pytest.Config) -> None:
    # A session that a test runs in this process finds the variable gone.
    if os.environ.get("HARNESS_HOOKS") != HOOKS:
        return
    # Before pytest 6.1 there is no rootpath.
    if not hasattr(config, "rootpath"):
        Journal().announce("started")
        return
    reporter = Reporter(config)
    config.pluginmanager.register(reporter, "harness-reporter")
    if os.path.exists(HOOKS + "/focus.json"):
        config.pluginmanager.register(Focus(reporter), "harness-focus")
