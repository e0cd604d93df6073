"""A limit on memory that the program sees, and the bytes that it reads."""


def with_memory(limit):
    """A prefix for a command, which needs root.

    In a mount namespace of its own, it stands in for the root cgroup of either version. The kernel
    enforces nothing.
    """
    script = f"""
    mount -t tmpfs none /sys/fs/cgroup && cd /sys/fs/cgroup && mkdir memory || exit 1
    echo {limit} > memory.max; echo {limit} > memory/memory.limit_in_bytes
    cd "$OLDPWD" && exec "$@"
    """
    return ["unshare", "-m", "sh", "-c", script, "sh"]


def bytes_read(process):
    with open(f"/proc/{process.pid}/io") as counts:
        return int(counts.readline().split()[1])
