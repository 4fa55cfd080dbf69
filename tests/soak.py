#!/usr/bin/env python3
"""Kill a part of harness at a seeded random moment, again and again, and check that nothing is left or lost."""

import argparse
import ctypes
import json
import os
import random
import re
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

SYS_PIDFD_GETFD = 438
VICTIMS = {"client": b"run", "daemon": b"__daemon", "tracer": b"__keeper", "neighbour": b"__load"}
PROFILES = {
    "stalls": 'extends = "ci-saturated"\n[stalls]\nlongest = "60ms"\n',
    "holds": 'extends = "ci-saturated"\nstalls = "none"\n'
    '[[hold]]\nprocess = "*"\nthread = "*"\nto = 1\ndelay = "10ms"\n',
}
COMMAND = "echo >>started; setsid sleep 1000 & sleep 0.02; kill $!"
TALLY = Counter[str]()


def processes(folder: Path) -> dict[int, list[bytes]]:
    """Those that we started, known by a variable in their environment."""
    found = {}
    for entry in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if f"SOAK={folder}\0".encode() in (entry / "environ").read_bytes():
                found[int(entry.name)] = (entry / "cmdline").read_bytes().split(b"\0")
    return found


def cgroups() -> set[str]:
    """Those of any run on this machine, so no other may start during the soak."""
    return {folder for folder, _, _ in os.walk("/sys/fs/cgroup") if re.match(r"harness-\d", Path(folder).name)}


def drop_connections(pid: int) -> None:
    """Shuts down the process's sockets under it, and leaves it running."""
    handle = os.pidfd_open(pid)
    for link in Path(f"/proc/{pid}/fd").iterdir():
        if link.is_socket() and (copy := ctypes.CDLL(None).syscall(SYS_PIDFD_GETFD, handle, int(link.name), 0)) >= 0:
            with socket.socket(fileno=copy) as connection, suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)
    os.close(handle)


def settles(leftovers: Callable[[], object]) -> object:
    deadline = time.monotonic() + 30
    while (left := leftovers()) and time.monotonic() < deadline:
        time.sleep(0.005)
    return left


def trial(harnessctl: str, folder: Path, draw: random.Random, longest_wait: float) -> tuple[str, int, list[str]]:
    """Returns what was done, how many attempts began, and what went wrong."""
    (folder / "tmp").mkdir()
    (folder / "started").touch()
    (folder / "profile.toml").write_text(PROFILES[draw.choice(sorted(PROFILES))])
    victim, wait = draw.choice(sorted(VICTIMS)), draw.uniform(0, longest_wait)
    blow = draw.choice(["SIGKILL", "SIGTERM", *(["dropped connection"] if victim != "neighbour" else [])])
    places = {
        "SOAK": folder,
        "TMPDIR": folder / "tmp",
        "XDG_STATE_HOME": folder,
        "HARNESS_STATE_DIR": folder / "daemon",
    }
    env = os.environ | {name: str(path) for name, path in places.items()}
    argv = [harnessctl, "run", "-p", "profile.toml", "--repeat", "3", "--idle", "0", "--", "sh", "-c", COMMAND]
    before = cgroups()
    with (folder / "log").open("w") as log:
        client = subprocess.Popen(argv, cwd=folder, env=env, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
    time.sleep(wait)
    TALLY["blows fell while the run had cgroups"] += bool(cgroups() - before)
    targets = [pid for pid, words in processes(folder).items() if words[1:2] == [VICTIMS[victim]]]
    with suppress(OSError):
        for pid in targets[:1]:
            if blow.startswith("SIG"):
                os.kill(pid, signal.Signals[blow])
            else:
                drop_connections(pid)

    faults = []
    if settles(lambda: client.poll() is None):
        faults.append("the client hangs")
    if left := settles(lambda: processes(folder) or cgroups() - before):
        faults.append(f"left running or limited: {left}")
        for pid in processes(folder):
            os.kill(pid, signal.SIGKILL)
    if files := [*(folder / "tmp").iterdir(), *(folder / "daemon").glob("*/[0-9]*")]:
        faults.append(f"left files: {files}")
    # A later attempt begins only after the one before it has been recorded.
    began = len((folder / "started").read_text())
    report = subprocess.run([harnessctl, "report", "--json", "/dev/stdout"], env=env, capture_output=True, check=False)
    attempts = json.JSONDecoder().raw_decode(report.stdout.decode())[0]["attempts"] if report.returncode == 0 else []
    if len(attempts) < max(began - 1, (folder / "log").read_text().count("harness: attempt")):
        faults.append(f"{began} attempts began and {len(attempts)} were recorded")
    if any(attempt["outcome"] != {"exited": 0} and "interrupted" not in attempt["outcome"] for attempt in attempts):
        faults.append(f"a failure of our making was recorded: {[attempt['outcome'] for attempt in attempts]}")
    return f"{blow} to the {victim}" if targets else "no victim at that moment", began, faults


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("harnessctl", type=os.path.abspath)
    parser.add_argument("--attempts", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--longest-wait", type=float, default=0.25, help="seconds before the blow")
    args = parser.parse_args()
    draw, done, attempts, failed = random.Random(args.seed), Counter[str](), 0, 0
    while attempts < args.attempts:
        with tempfile.TemporaryDirectory(dir="/var/tmp") as folder:
            what, began, faults = trial(args.harnessctl, Path(folder), draw, args.longest_wait)
        done[what] += 1
        attempts += max(began, 1)
        failed += bool(faults)
        for fault in faults:
            print(f"run {done.total()}, {what}: {fault}", flush=True)
    print(*(f"{count:5} {what}" for what, count in sorted((done + TALLY).items())), f"{attempts} attempts", sep="\n")
    print(f"soak: {done.total() - failed} passed, {failed} failed")
    if not TALLY.total():
        sys.exit("soak: no run was seen with cgroups, so nothing is known of their removal")
    sys.exit(failed > 0)


if __name__ == "__main__":
    main()
