#!/usr/bin/env python3
"""What the service costs. It starts one of its own, on a socket in a temporary directory.

Run it alone, as root: bench/service.py [--bin DIR] [PART...]
"""

import json
import os
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from enforcement import cpu_seconds, idle, main, output, peak_mib, spread

CLIENTS = 200


@contextmanager
def service() -> Iterator[int]:
    argv = ["harnessd", "--socket", "socket", "--state", "state", "--config", "/dev/null"]
    with subprocess.Popen(argv, env={**os.environ, "HARNESS_LOG": "warn"}) as process:
        try:
            os.environ["HARNESS_SOCKET"] = str(Path("socket").resolve())
            while not json.loads(output("harnessctl", "status", "--json"))["service"]:
                if process.poll() is not None:
                    raise SystemExit("the service did not start")
            yield process.pid
        finally:
            process.terminate()


def until_first_instruction_ms(prefix: list[str]) -> float:
    began = time.time_ns()
    return (int(output(*prefix, "date", "+%s%N")) - began) / 1e6


def start() -> None:
    with service():
        # Soon after one move between cgroups, the kernel makes the next one cheaper.
        for name, pause in (("after a pause", 0.15), ("back to back", 0)):
            added = []
            for _ in range(40):
                time.sleep(pause)
                added.append(until_first_instruction_ms(idle()) - until_first_instruction_ms([]))
            print(f"a run starts, {name}: {spread(added)} (target: under 10 ms)")


def clients() -> None:
    """Every client's command waits on one pipe, so all are connected at the same time."""
    for name, prefix in (("runs", idle()), ("jobs in 4 slots", ["harnessctl", "runner", "exec", "--slots", "4", "--"])):
        with service() as pid:
            wait, release = os.pipe()
            began = time.perf_counter()
            started = [
                subprocess.Popen([*prefix, "cat"], stdin=wait, stderr=subprocess.DEVNULL) for _ in range(CLIENTS)
            ]
            while True:
                listed = json.loads(output("harnessctl", "status", "--json"))["sandboxes"]
                owners = len({each["owner"]["pid"] for each in listed})
                if owners == CLIENTS or any(client.poll() is not None for client in started):
                    break
                time.sleep(0.05)
            entered = time.perf_counter() - began
            queued = sum(each["ahead"] > 0 for each in listed)
            os.close(release)
            os.close(wait)
            passed = sum(client.wait() == 0 for client in started)
            print(
                f"{CLIENTS} {name}: {owners} at once after {entered:.1f} s, {queued} queued; {passed} passed after"
                f" {time.perf_counter() - began:.1f} s; the service used at most {peak_mib(pid):.1f} MiB"
            )


def rest() -> None:
    with service() as pid:
        output(*idle(), "true")
        # Spare threads end after 10 s.
        time.sleep(11)
        before = cpu_seconds(pid)
        time.sleep(5)
        print(f"idle for 5 s: {(cpu_seconds(pid) - before) * 1e6:.0f} us of CPU, {peak_mib(pid):.1f} MiB at most")


if __name__ == "__main__":
    main(__doc__, [start, clients, rest])
