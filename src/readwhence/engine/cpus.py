"""How many threads this process can keep busy."""

import math
import os
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

_OWN_CGROUPS, _CGROUP_ROOT = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


def usable_cpus() -> int:
    """The CPUs that the process may run on, or fewer if a container's quota pays for fewer."""
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min([allowed, *_quotas()])


def _quotas() -> Iterator[int]:
    """The limit, in whole CPUs, of each Linux control group that the process is in, and of those above them."""
    for line in _read(_OWN_CGROUPS).splitlines():
        _, controllers, group = line.split(":", 2)
        if not controllers:  # cgroup v2
            root, names = _CGROUP_ROOT, ["cpu.max"]
        elif "cpu" in controllers.split(","):
            root, names = _CGROUP_ROOT / "cpu", ["cpu.cfs_quota_us", "cpu.cfs_period_us"]
        else:
            continue
        own = PurePosixPath(group.lstrip("/"))
        for level in (own, *own.parents):  # a container may see its own group as the root
            match " ".join(_read(root / level / name) for name in names).split():
                case [quota, period] if quota.isdigit():  # no limit is "max" or -1
                    yield math.ceil(int(quota) / int(period))


def _read(path: Path) -> str:
    try:
        return os.fsdecode(path.read_bytes())
    except OSError:
        return ""
