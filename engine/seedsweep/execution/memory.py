"""How many workers this machine, or this container or job, has room for."""

from contextlib import suppress
from pathlib import Path

import psutil

from seedsweep.core import units
from seedsweep.core.errors import UserError
from seedsweep.planning.plan import Plan

_CGROUPS = Path("/sys/fs/cgroup")
_DRIVER_MEMORY = 600e6  # with Ray's own processes


def workers_that_fit(plan: Plan, asked: int | None, replicas: int) -> int:
    """Returns how many workers to start: by default one for each core, or fewer if memory is short.

    Raises a UserError if the number that was `asked` for doesn't fit.
    """
    from joblib import cpu_count  # unlike os.cpu_count, it heeds a container's limit

    each = plan.worker_memory()
    total = usable_memory()
    room = max(1, int((total - _DRIVER_MEMORY) // each))
    workers = min(asked or min(cpu_count(), room), replicas)
    if workers * each > total:
        cell, _ = max(plan.estimates.items(), key=lambda item: item[1].memory * item[1].stack)
        advice = f"Use --workers {room}." if workers > 1 else "Give it more memory."
        raise UserError(
            f"{units.count(workers, 'worker')} would need {units.size(workers * each)} of memory "
            f"for {cell}, and this machine or container has {units.size(total)}. {advice}"
        )
    return workers


def usable_memory() -> int:
    """Returns the machine's bytes of memory, or the lowest limit of this process's cgroups."""
    limits = [psutil.virtual_memory().total]
    groups = {Path()}
    with suppress(OSError):
        for line in Path("/proc/self/cgroup").read_text().splitlines():
            _, controllers, name = line.split(":", 2)
            if controllers in ("", "memory"):
                own = Path(name.lstrip("/"))
                groups |= {own, *own.parents}
    for group in groups:
        version_2 = _CGROUPS / group / "memory.max"
        version_1 = _CGROUPS / "memory" / group / "memory.limit_in_bytes"
        for file in version_2, version_1:
            with suppress(OSError, ValueError):  # it may say "max"
                limits.append(int(file.read_text()))
    return int(min(limits))
