"""Runs the shardfs program in a private directory."""

import functools
import itertools
import json
import os
import re
import subprocess
import threading
from pathlib import Path

from support.data import CHECKOUT, contents, write_tree
from support.machine import PATIENCE, mount_table, require_fuse, wait_until
from support.mount import Mount, find_daemon, read_samples

PROGRAM = Path(os.environ.get("SHARDFS", CHECKOUT / "build" / "shardfs")).absolute()

# GCC's UBSan ignores log_path beside ASan, so it aborts, and ASan logs the abort.
SANITIZER_OPTIONS = {
    "ASAN_OPTIONS": "handle_abort=1",
    "UBSAN_OPTIONS": "halt_on_error=1:abort_on_error=1:print_stacktrace=1",
    "TSAN_OPTIONS": "second_deadlock_stack=1",
    "LSAN_OPTIONS": f"print_suppressions=0:suppressions='{CHECKOUT}/tests/support/leaks.supp'",
}
# LeakSanitizer says this of a thread that a daemon's parent had. It reports any leak besides.
LOST_THREAD = r"==\d+==Running thread \d+ was not suspended.*\n"


@functools.cache
def is_sanitized():
    image = PROGRAM.read_bytes()
    return b"__asan_init" in image or b"__tsan_init" in image


def without_waits(stderr):
    """Less the lines that a command adds when the machine makes it wait."""
    return re.sub(r"(?m)^shardfs: .*: waiting .*\n", "", stderr)


class Shardfs:
    """A context manager. Leaving it ends its mounts, and fails if a sanitizer reported."""

    def __init__(self, directory, patience=5 * PATIENCE):
        self.dir = Path(directory).resolve()
        self.state = self.dir / "state"
        self.cache = self.dir / "cache"
        self.env = dict(os.environ, XDG_STATE_HOME=str(self.state), XDG_CACHE_HOME=str(self.cache))
        for name, options in SANITIZER_OPTIONS.items():
            self.env[name] = f"{self.env.get(name, '')}:{options}:log_path={self.dir}/sanitizer"
        self._mounts = []
        self._numbers = itertools.count()
        # A call into a hung mount returns only when its daemon dies.
        self._watchdog = threading.Timer(patience, self._kill_daemons)
        self._watchdog.daemon = True

    def __enter__(self):
        self._watchdog.start()
        return self

    def __exit__(self, *_):
        self._watchdog.cancel()
        for mount in reversed(self._mounts):
            mount.close()
        reports = [path.read_text(errors="replace") for path in self.dir.glob("sanitizer.*")]
        text = re.sub(LOST_THREAD, "", "".join(reports))
        assert not text, text

    def _kill_daemons(self):
        for mount in self._mounts:
            mount.kill()

    def fresh(self, stem):
        """A new, empty directory."""
        path = self.dir / f"{stem}{next(self._numbers)}"
        path.mkdir()
        return path

    def start(self, *args, prefix=(), **popen):
        """Starts the program, under the command `prefix`, and returns its Popen."""
        popen = {
            "env": self.env,
            "cwd": self.dir,
            "stdin": subprocess.DEVNULL,
            "stdout": subprocess.PIPE,
            "stderr": subprocess.PIPE,
            "encoding": "utf-8",
            "errors": "surrogateescape",
            **popen,
        }
        return subprocess.Popen([*map(str, (*prefix, PROGRAM, *args))], **popen)

    def run(self, *args, code=0, timeout=PATIENCE, **popen):
        """Returns the CompletedProcess, whose exit code must be `code` unless that is None."""
        with self.start(*args, **popen) as process:
            try:
                out, err = process.communicate(timeout=timeout)
            finally:
                process.kill()
        assert code in (None, process.returncode), f"{args}: exit {process.returncode}\n{out}{err}"
        return subprocess.CompletedProcess(process.args, process.returncode, out, err)

    def json(self, command, *args, **options):
        return json.loads(self.run(command, "--json", *args, **options).stdout)

    def error(self, *args, code=1, **options):
        """Runs a command that must fail with one line, and returns that line."""
        lines = without_waits(self.run(*args, code=code, **options).stderr).splitlines()
        assert len(lines) == 1 and lines[0].startswith("shardfs: "), lines
        return lines[0]

    def pack(self, files, *flags, name="set.mindrecord"):
        """Packs {path: content} into a set in a directory of its own, and returns SET."""
        target = self.fresh("set") / name
        self.run("pack", write_tree(self.fresh("source"), files), target, *flags)
        return target

    def mount(self, *sets, options="", at=None, foreground=False, **popen):
        """Returns a Mount. `options` is the text of -o."""
        require_fuse()
        at = at or self.fresh("mnt")
        path = (Path(popen.get("cwd", self.dir)) / at).resolve()
        args = ["mount", *sets, at, *(["-o", options] if options else [])]
        mount = Mount(self, path)
        self._mounts.append(mount)
        if foreground:
            with open(mount.stderr_file, "w") as stderr:
                process = self.start(*args, "-f", stdout=stderr, stderr=stderr, **popen)
            mount.adopt(process.pid, process)
            wait_until(lambda: mount.is_mounted or process.poll() is not None, "the mount")
            assert mount.is_mounted, mount.log
            os.listdir(path)
        else:
            result = self.run(*args, **popen)
            mount.messages = result.stdout + result.stderr
            mount.adopt(find_daemon([PROGRAM, *args]))
        return mount

    def create(self, options="", name="set.mindrecord", **popen):
        """Mounts a set that does not exist yet. The Mount's `set` is its SET."""
        target = self.fresh("set") / name
        mount = self.mount(target, options=f"create,{options}".rstrip(","), **popen)
        mount.set = target
        return mount

    def mount_error(self, *sets, options="", at=None, code=1, **popen):
        """The one line with which a mount is refused. No mount may be left."""
        require_fuse()
        at = at or self.fresh("mnt")
        self._mounts.append(Mount(self, at))
        line = self.error(
            "mount", *sets, at, *(["-o", options] if options else []), code=code, **popen
        )
        assert at not in mount_table()
        return line

    def samples(self, *sets):
        """Every sample of a set as {column: value}, read through a new mount."""
        with self.mount(*sets, options="ro") as mount:
            return read_samples(mount.path)

    def files(self, *sets):
        """{file_name: data} of a set that was made from plain files."""
        return contents(self.samples(*sets))

    def verify(self, *sets):
        assert self.json("check", *sets)["problems"] == []
