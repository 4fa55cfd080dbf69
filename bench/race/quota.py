"""A CPU quota that harness had no part in."""

import os
import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


@contextmanager
def under_quota(percent: int) -> Iterator[list[str]]:
    """Yields the words that start a command under it. On cgroup v1, what is still running in the end is killed."""
    memberships = (line.split(":", 2) for line in Path("/proc/self/cgroup").read_text().splitlines())
    own = next((path for _, controllers, path in memberships if "cpu" in controllers.split(",")), None)
    if own is None:
        yield ["systemd-run", "--user", "--scope", "--quiet", f"--property=CPUQuota={percent}%"]
        return
    cgroup = Path(f"/sys/fs/cgroup/cpu{own}") / f"bench-{os.getpid()}"
    cgroup.mkdir()
    try:
        (cgroup / "cpu.cfs_quota_us").write_text(str(percent * 1000))
        yield ["sh", "-c", 'echo $$ >"$0" && exec "$@"', str(cgroup / "cgroup.procs")]
    finally:
        (cgroup / "cpu.cfs_quota_us").write_text("-1")
        for _ in range(500):
            if not (left := (cgroup / "cgroup.procs").read_text().split()):
                break
            for pid in left:
                with suppress(ProcessLookupError):
                    os.kill(int(pid), signal.SIGKILL)
            time.sleep(0.01)
        cgroup.rmdir()
