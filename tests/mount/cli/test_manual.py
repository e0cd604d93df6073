"""The help, the man page, the completions, README.txt and the manual name the same things."""

import os
import re
import shlex

import pytest
from support.data import CHECKOUT, image_files, write_tree
from support.machine import require_fuse, shell
from support.program import PROGRAM

SCRIPTS = CHECKOUT / "mount-scripts"
COMMANDS = "mount unmount commit status discard pack copy edit log diff revert prune".split()
COMMANDS += "fork info query check repair".split()
MANUAL = "".join(page.read_text() for page in [CHECKOUT / "README.md", *CHECKOUT.glob("docs/*.md")])
FUSE_OPTIONS = {"allow_other", "allow_root", "auto_unmount"}

BASH = """
source "$1/completion/shardfs.bash"; shift
COMP_WORDS=("$@") COMP_CWORD=$(($# - 1)) COMP_LINE=$*
COMP_POINT=${#COMP_LINE}
_shardfs "$1" "${COMP_WORDS[-1]}"
printf '%s\\n' "${COMPREPLY[@]}"
"""
# _describe works only inside the line editor, so this one prints what it is handed.
ZSH = """
file=$1/completion/shardfs.zsh; shift
words=("$@") CURRENT=$# PREFIX=${@[-1]}
_describe() { print -l -- ${${(P)2}%%:*} }
source $file
"""
SHELLS = [
    pytest.param("bash", BASH, id="bash"),
    pytest.param("zsh", ZSH, id="zsh", marks=pytest.mark.tools("zsh")),
]


def completions(name, program, *words):
    return shell('"$@"', name, "-c", program, name, SCRIPTS, PROGRAM, *words).stdout.split()


def long_options(fs, command):
    options = fs.run(command, "--help").stdout
    return set(re.findall(r"^  (?:-\w,)?(--[\w-]+)", options, re.MULTILINE))


def rows_under(heading, text):
    """The first word of each row of the sections whose headings start so."""
    sections = re.findall(rf"^{heading}.*:\n((?:.+\n)+)", text, re.MULTILINE)
    return re.findall(r"^  ([^\s=,]+)", "".join(sections), re.MULTILINE)


def test_the_version_is_the_projects(fs):
    version = re.search(r"shardfs VERSION (\S+)", (CHECKOUT / "CMakeLists.txt").read_text())[1]
    assert fs.run("--version").stdout.split()[-1] == version


@pytest.mark.parametrize("command", COMMANDS)
def test_each_help_has_an_example(fs, command):
    assert re.search(rf"Example.*shardfs {command} ", fs.run(command, "--help").stdout, re.DOTALL)


@pytest.mark.parametrize(("name", "program"), SHELLS)
def test_completion_offers_each_command_and_option(fs, name, program):
    assert sorted(completions(name, program, "")) == sorted(COMMANDS)
    assert "--version" in completions(name, program, "-")
    for command in COMMANDS:
        offered = set(completions(name, program, command, "--"))
        assert offered >= long_options(fs, command) > {"--help"}


@pytest.mark.parametrize(("name", "program"), SHELLS)
def test_completion_offers_the_options_of_a_mount(name, program):
    offered = completions(name, program, "mount", "set", "mnt", "-o", "")
    assert {"ro", "prefetch=", "shard_size=", "separator="} <= set(offered)


@pytest.mark.parametrize(("name", "program"), SHELLS)
def test_completion_offers_steps_that_query_knows(fs, photos, name, program):
    offered = completions(name, program, "query", "set", "@")
    assert {"@mix=", "@sort=", "@repeated=", "@head="} <= set(offered)
    unknown = fs.error("query", photos, "@nothing=1")
    assert {step.rstrip("=") for step in offered} == set(re.findall(r"@\w+", unknown)) - {
        "@nothing"
    }
    assert completions("bash", BASH, "query", "set", "label=1/@so") == ["label=1/@sort="]


def test_bash_completes_the_last_option_of_a_list():
    assert completions("bash", BASH, "mount", "-o", "ro,pref") == ["ro,prefetch="]
    assert completions("bash", BASH, "mount", "-o", "cache", "=", "1M,sal") == ["1M,salvage"]


@pytest.mark.parametrize(("command", "last"), [("mount", "DIR"), ("copy", "NEW")])
def test_a_missing_last_operand_is_named(fs, command, last):
    assert f"[OPTIONS] SET... {last}\n" in fs.run(command, "--help").stdout
    assert f"needs SET and then {last}" in fs.error(command, "train.mindrecord", code=2)


def test_the_man_page_has_each_command_and_option(fs):
    page = shell('"$@"', SCRIPTS / "make-man-page.sh", PROGRAM).stdout.replace("\\-", "-")
    sections = dict(re.findall(r"^\.SS shardfs (\w+)\n(.*?)^\.fi", page, re.MULTILINE | re.DOTALL))
    assert sorted(sections) == sorted(COMMANDS)
    for command, text in sections.items():
        assert all(option in text for option in long_options(fs, command))


@pytest.mark.parametrize(("name", "program"), SHELLS)
def test_completion_offers_each_target(fs, name, program):
    refusal = fs.error("copy", "a", "b", "--to", "nothing", code=2)
    formats, layouts = (set(words.split("|")) for words in re.findall(r"\w+(?:\|\w+)+", refusal))
    assert "parquet" in formats and {"files", "yolo"} < layouts
    assert set(completions(name, program, "pack", "--to", "")) == formats
    assert set(completions(name, program, "copy", "--to", "")) == formats | layouts


def test_help_fits_a_terminal_and_is_shown_without_a_command(fs):
    assert fs.run(code=2).stderr == fs.run("--help").stdout
    for words in [[], *([command] for command in COMMANDS)]:
        assert max(map(len, fs.run(*words, "--help").stdout.splitlines())) <= 80, words


def test_the_example_of_the_help_runs(fs):
    write_tree(fs.dir / "photos", image_files())
    shell("zip -qr ../photos.zip .", cwd=fs.dir / "photos")
    example = fs.run("--help").stdout.split("Example:\n")[1].replace("..31", "..31/@head=2")
    require_fuse()
    start = """set -e; program=$1; shardfs() { "$program" "$@"; }
mkdir mnt; trap 'fusermount3 -uq mnt || true' EXIT
"""
    shell(start + example, PROGRAM, cwd=fs.dir, env=fs.env)
    assert fs.json("info", "clean")["samples"] == 10


def test_the_manual_has_each_command_step_and_target_of_the_help(fs):
    helps = {command: fs.run(command, "--help").stdout for command in COMMANDS}
    words = {rf"(shardfs |`){command}\b" for command in COMMANDS}
    words |= {rf"{step}\b" for step in rows_under("Steps", helps["query"]) if step[0] != "F"}
    words |= {
        re.escape(field.removeprefix("C")) for field in rows_under("Computed", helps["query"])
    }
    words |= {rf"\b{target}\b" for target in rows_under("(?:Formats|Layouts)", helps["copy"])}
    words.remove(r"\.a\.b")  # It stands for any path.
    assert len(words) > 60
    assert not sorted(word for word in words if not re.search(word, MANUAL))


def test_the_help_has_each_step_and_setting_of_the_manual(fs):
    steps = set(rows_under("Steps", fs.run("query", "--help").stdout))
    assert set() < set(re.findall(r"(?<=[`/ '\"])@[a-z]+(?==)", MANUAL)) <= steps
    for command in COMMANDS:
        lines = re.findall(rf"shardfs {command} ((?:\\\n|[^\n`|#;&])*)", MANUAL)
        assert set(re.findall(r"--[a-z][a-z-]*", " ".join(lines))) <= long_options(fs, command)
    keys = set(rows_under("Options of -o", fs.run("mount", "--help").stdout)) | FUSE_OPTIONS
    lists = re.findall(r"(?:`|shardfs mount .*)-o '?([^\s`']+)", MANUAL)
    assert set() < {option.split("=")[0] for text in lists for option in text.split(",")} <= keys


def test_a_mounts_readme_has_its_entries_steps_and_layouts(fs, photos):
    mount = fs.mount(photos)
    readme = (mount / "README.txt").read_text()
    assert all(
        name in readme
        for name in {*os.listdir(mount.path), *os.listdir(mount / "as")} - {"README.txt"}
    )
    query = fs.run("query", "--help").stdout
    for heading in ("Steps", "Computed"):
        assert re.search(rf"^{heading}.*:\n((?:.+\n)+)", query, re.MULTILINE)[1] in readme


@pytest.mark.parametrize("options", ["", "to=webdataset"])
def test_the_readme_of_a_set_that_takes_no_edits_leads_to_a_fork_that_does(fs, options):
    fs.run("pack", write_tree(fs.fresh("source"), image_files()), "a set", "--to", "webdataset")
    readme = (fs.mount("a set", options=options) / "README.txt").read_text()
    assert ("staging/" in readme) == bool(options) and "rm -r" not in readme
    command = shlex.split(re.search(r"^  shardfs (fork .*)", readme, re.MULTILINE)[1])
    fs.run(*command)
    with fs.mount(command[2], options="ro") as mount:
        readme = (mount / "README.txt").read_text()
        assert "(fork of WebDataset): 12 samples" in readme and "under -o edit" in readme
    assert "rm -r samples/" in (fs.mount(command[2], options="edit") / "README.txt").read_text()
