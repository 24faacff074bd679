"""The wall time, the CPU time and the peak memory of a process with all its descendants. It reads Linux's /proc."""

import os
import resource
import time
from pathlib import Path

PAGE = os.sysconf("SC_PAGE_SIZE")


def watch(process, exit_codes=(0,)):
    """Memory is the sum of the resident sets, so a page that forked processes share counts for each of them.

    The kernel's own figure for a child's peak would never be below ours.
    """
    began, used, peak = time.monotonic(), _cpu_of_ended_children(), 0
    while process.running:
        peak = max(peak, _resident(process.pid))
        time.sleep(0.02)
    seconds = time.monotonic() - began
    if process.wait() not in exit_codes:
        raise RuntimeError(f"A measured program failed:\n{process.output[-3000:]}")
    return {"seconds": seconds, "cpu_seconds": _cpu_of_ended_children() - used, "mebibytes": peak / 2**20}


def _cpu_of_ended_children():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def _resident(pid):
    folder = Path(f"/proc/{pid}")
    try:
        pages = int((folder / "statm").read_text().split()[1])
        children = [child for listing in folder.glob("task/*/children") for child in listing.read_text().split()]
    except (FileNotFoundError, ProcessLookupError):
        return 0
    return pages * PAGE + sum(map(_resident, children))
