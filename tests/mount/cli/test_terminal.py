"""What commands draw on a terminal, and nowhere else."""

import contextlib
import fcntl
import os
import pty
import re
import select
import signal
import struct
import termios
import threading
import time

import pytest
from support.data import image_files, png, write_tree
from support.machine import PATIENCE, require_fuse, shell
from support.servers_site import make_set, site_of

ERASE = "\r\x1b[K"
STAGE = r"([a-zA-Z_., ]+) (?:\[[# ]|\d+ \d+/s)"


def on_terminal(fs, *args, streams=("stdout",), columns=60, code=0, cues=(), **env):
    """What the terminal gets. `cues` are patterns, each with what to do once it has been shown."""
    screen, line = pty.openpty()
    fcntl.ioctl(line, termios.TIOCSWINSZ, struct.pack("4H", 24, columns, 0, 0))
    env = fs.env | {"LC_ALL": "C.UTF-8", "TERM": "xterm"} | env
    shown, cues = b"", list(cues)
    with fs.start(*args, env=env, **dict.fromkeys(streams, line)) as process:
        os.close(line)
        try:
            with contextlib.suppress(OSError):  # EIO, once the program has ended.
                deadline = time.monotonic() + PATIENCE
                while select.select([screen], [], [], PATIENCE)[0] and time.monotonic() < deadline:
                    shown += os.read(screen, 4096)
                    if cues and re.search(cues[0][0], shown.decode(errors="replace")):
                        cues.pop(0)[1](process)
            assert not cues and process.wait(PATIENCE) == code, shown
        finally:
            process.kill()
            os.close(screen)
    return shown.decode()


def watch(fs, *args, **options):
    """The same, with both streams. No progress may be left, or run into another line."""
    shown = on_terminal(fs, *args, streams=("stdout", "stderr"), columns=99, **options)
    drawn = [part for part in shown.split(ERASE) if re.match(rf"{STAGE}|[a-z ]+ \d+:\d\d", part)]
    assert not any("\n" in part or shown.endswith(part) for part in drawn), shown
    return shown


def stages(fs, *args):
    return set(re.findall(rf"\[K{STAGE}", watch(fs, *args)))


@pytest.fixture
def uneven(fs):
    counts = {"cat": 40, "dog": 20, "e\x1b[2J\x9bl": 1}
    return fs.pack({f"{name}/{i}.png": png(i) for name in counts for i in range(counts[name])})


@pytest.mark.parametrize(("locale", "block"), [("C.UTF-8", "█"), ("C", "#")])
def test_info_draws_bars_in_proportion(fs, uneven, locale, block):
    cat, dog, odd = on_terminal(fs, "info", uneven, LC_ALL=locale).splitlines()[-3:]
    assert len(cat) == 59 and dog.count(block) == cat.count(block) // 2 > 10
    assert cat.index(" 40 ") == dog.index(" 20 ") == odd.index("  1 ")
    assert odd.split()[1] == "e%1B[2J%C2%9Bl" and len(odd.split()[3]) == 1


def test_a_pipe_and_a_narrow_terminal_get_no_bars(fs, uneven):
    assert fs.run("info", uneven).stdout.splitlines()[-3].split() == ["0", "cat", "40", "samples"]
    assert on_terminal(fs, "info", uneven, columns=9).splitlines()[-3].split() == ["0", "cat", "40"]


def test_decoding_and_computing_fields_show_progress(fs, uneven):
    assert "decoding [" in on_terminal(fs, "check", "--decode", uneven, streams=["stderr"])
    shown = on_terminal(fs, "query", uneven, "@repeated=data.dhash", streams=["stderr"], columns=99)
    assert "61/61" in shown and shown.endswith(ERASE)
    assert fs.run("query", uneven, "data.width=8").stderr == ""


def test_opening_counts_files_and_bytes(fs):
    photos = write_tree(fs.dir / "photos", image_files())
    shell("zip -qr ../photos.zip .", cwd=photos)
    (fs.dir / "rows.jsonl").write_text('{"n": 1}\n' * 1000)
    assert {"listing", "checking", "counting classes"} <= stages(fs, "info", photos)
    assert "checking" in stages(fs, "info", "photos.zip")
    assert "scanning, in KiB" in stages(fs, "info", "rows.jsonl")
    assert {"listing", "writing"} <= stages(fs, "pack", photos, "tars", "--to", "webdataset")
    assert "scanning, in KiB" in stages(fs, "fork", "tars", "fork.shardfs")


@pytest.mark.parametrize("to", ["mindrecord", "webdataset", "tfrecord", "files", "imagefolder"])
def test_a_copy_counts_what_it_selects_and_writes(fs, photos, to):
    flags = ["--to", to, "--steps", "data.size=1.."]
    assert {"reading data.size", "writing"} <= stages(fs, "copy", photos, "shown", *flags)
    assert fs.run("copy", photos, "piped", *flags).stderr == ""
    assert ERASE not in watch(fs, "copy", photos, "dumb", *flags, TERM="dumb")


def test_changes_count_what_they_write(fs, uneven):
    assert "writing" in stages(fs, "edit", uneven, "--drop", "1")
    assert "writing" in stages(fs, "revert", uneven)
    assert "checking" in stages(fs, "check", uneven)
    assert "repairing" in stages(fs, "repair", uneven)
    mount = fs.mount(uneven)
    for command in ("commit", "unmount"):
        write_tree(mount / "staging", {f"cat/{command}.png": png(len(command))})
        assert "writing" in stages(fs, command, mount)


def test_a_mount_in_the_foreground_shows_its_last_commit(fs, uneven):
    require_fuse()
    at = fs.fresh("mnt")

    def stage_and_interrupt(process):
        write_tree(at / "staging", {"cat/new.png": png(99)})
        process.send_signal(signal.SIGTERM)

    shown = watch(fs, "mount", "-f", uneven, at, cues=[("mounted ", stage_and_interrupt)])
    assert "writing [" in shown and "added 1 sample" in shown


@pytest.mark.parametrize("words", ["info", "query @head=1", "check", "fork new", "copy new", "log"])
def test_a_wait_that_has_no_count_shows_a_clock(fs, words):
    command, *rest = words.split()
    was_seen = threading.Event()
    with site_of(fs, make_set(fs.fresh("made"), 2, size=10)[1]) as site:

        def hold(_request):
            was_seen.wait(PATIENCE)

        site.fault = hold
        watch(fs, command, site.set, *rest, cues=[(r"opening 0:\d\d", lambda _: was_seen.set())])


def test_a_logged_line_takes_the_place_of_the_progress(fs):
    photos = write_tree(fs.dir / "photos", image_files())
    shown = watch(fs, "query", photos, "@nothing=1", code=1)
    assert f"{ERASE}shardfs: " in shown and shown.endswith("\n")


def test_info_takes_unlabelled_samples_for_no_class(fs):
    assert "classes" not in fs.run("info", fs.pack({"a.png": png(0)})).stdout
    lines = fs.run("info", fs.pack({"a.png": png(0), "cat/b.png": png(1)})).stdout.splitlines()
    assert lines[-3] == "classes: 1" and lines[-2].split()[:3] == ["-1", "(no", "class)"]
    signs = write_tree(fs.fresh("table"), {"rows.csv": "label,x\n-1,2\n1,3\n"}) / "rows.csv"
    assert "classes: 2" in fs.run("info", signs).stdout
