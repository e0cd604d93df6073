"""The wheels in $SHARDFS_WHEELS, which make-wheel.sh has built from a git URL. See run.sh."""

import glob
import io
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import wave
import zipfile
from pathlib import Path

import pytest
from PIL import Image
from support.data import CHECKOUT, image_files, write_tree
from support.machine import PATIENCE, shell
from support.servers import WebServer

WHEELS = Path(os.environ.get("SHARDFS_WHEELS", ""))
PIP = [sys.executable, f"{max(glob.glob('/usr/share/python-wheels/pip-*.whl'), default='')}/pip"]
NOBODY = 65534
pytestmark = [
    pytest.mark.skipif("SHARDFS_WHEELS" not in os.environ, reason="run.sh runs these"),
    pytest.mark.alone,
]
READ_PARQUET = "import shardfs; print(list(shardfs.open('rows.parquet', 'n=3')))"


def pip_install(*arguments):
    subprocess.run([*PIP, "install", "--quiet", "--no-compile", *arguments], check=True)


class BareSystem:
    """A root folder with Python, what any wheel may ask of a system, and the installed wheel."""

    def __init__(self, root):
        self.root = root
        self.home = root / "home"
        library = Path("/usr/lib", sysconfig.get_config_var("MULTIARCH"))
        files = re.findall(r"/\S+", shell('ldd "$1"', sys.executable).stdout)
        for name in "stdc++.so.6 gcc_s.so.1 pthread.so.0 dl.so.2 rt.so.1 resolv.so.2".split():
            files.append(library / f"lib{name}")
        for file in [sys.executable, *files]:
            (root / f".{file}").parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(file, root / f".{file}")
        shutil.copytree(sysconfig.get_path("stdlib"), root / f".{sysconfig.get_path('stdlib')}")
        pip_install("--target", root / "packages", *WHEELS.glob("*.whl"))
        # As when a cluster's own pyarrow serves a user's packages.
        (root / "elsewhere").mkdir()
        (root / "packages/pyarrow").rename(root / "elsewhere/pyarrow")
        for folder in (root / "proc", self.home):
            folder.mkdir()
        os.chown(self.home, NOBODY, NOBODY)
        root.chmod(0o755)

    def run(self, *command, code=0, path="/packages:/elsewhere"):
        """As a user, who has no /dev/fuse. Returns the output and the errors."""
        enter = ["unshare", "--mount-proc", f"--root={self.root}", "--wd=/home"]
        ran = subprocess.run(
            [*enter, f"--setuid={NOBODY}", f"--setgid={NOBODY}", *command],
            env={"HOME": "/home", "PATH": "/packages/bin:/usr/bin", "PYTHONPATH": path},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=PATIENCE,
        )
        assert ran.returncode == code, ran.stdout
        return ran.stdout

    def python(self, script, **options):
        return self.run(sys.executable, "-c", script, **options)


@pytest.fixture(scope="module")
def bare(tmp_path_factory):
    system = BareSystem(tmp_path_factory.mktemp("root"))
    (system.home / "rows.jsonl").write_text('{"n": 1}\n{"n": 2}\n{"n": 3}\n')
    system.run("shardfs", "copy", "rows.jsonl", "copied", "--to", "parquet")
    shutil.copy(next(system.home.glob("copied/*.parquet")), system.home / "rows.parquet")
    (system.home / "rows.parquet").chmod(0o644)
    return system


def test_python_and_the_command_read_parquet_with_no_further_step(bare):
    assert bare.python(READ_PARQUET) == "[{'n': 3}]\n"
    assert bare.run("shardfs", "query", "rows.parquet", "n=2") == "00000001\n"
    both = "import pyarrow, shardfs; print(pyarrow.table(shardfs.open('rows.parquet'))['n'][2])"
    assert bare.python(both) == "3\n"
    assert {"py.typed", "_native.pyi"} < set(os.listdir(bare.root / "packages/shardfs"))


def test_without_its_pyarrow_it_says_how_to_get_that(bare):
    advice = re.search(
        r"`pip install -r /(.*)`", bare.python(READ_PARQUET, code=1, path="/packages")
    )
    pinned = (CHECKOUT / "src/arrow_module/requirements.txt").read_text()
    assert (bare.root / advice[1]).read_text().split(".")[0] == pinned.split(".")[0]


def test_it_brings_the_libraries_that_are_loaded_late(bare):
    picture, sound = io.BytesIO(), io.BytesIO()
    Image.new("L", (5, 3)).save(picture, "TIFF")
    with wave.open(sound, "wb") as writer:
        writer.setparams((1, 2, 8000, 0, "NONE", ""))
        writer.writeframes(bytes(32000))
    write_tree(bare.home, {"tiff/a.tif": picture.getvalue(), "wav/a.wav": sound.getvalue()})
    assert bare.run("shardfs", "query", "wav", "data.seconds=2") == "00000000\n"
    assert bare.python("import shardfs; print(len(shardfs.open('tiff', 'data.width=5')))") == "1\n"


@pytest.mark.parametrize(
    "bundle", ["packages/certifi/cacert.pem", "etc/pki/tls/certs/ca-bundle.crt"]
)
def test_https_trusts_the_authorities_of_the_system_or_else_of_certifi(fs, bare, bundle):
    with WebServer(fs.fresh("nginx"), tls=True) as server:
        shutil.copy(bare.home / "rows.parquet", server.root)
        script = f"import shardfs; print(len(shardfs.open('{server.tls_url}/rows.parquet')))"
        assert "certificate" in bare.python(script, code=1)
        write_tree(bare.root, {bundle: server.certificate.read_bytes()})
        assert bare.python(script) == "3\n"


def test_it_has_the_licence_of_each_library_that_it_brings():
    wheel = zipfile.Path(next(WHEELS.glob("*.whl")))
    about = next(path for path in wheel.iterdir() if path.name.endswith(".dist-info"))
    licences = about / "licenses/bundled"
    index = (licences / "README.txt").read_text()
    files = dict(re.findall(r"^(\S+) +(\S+\.txt)\b", index, re.MULTILINE))
    libraries = {path.name for path in (wheel / "shardfs.libs").iterdir()}
    assert libraries and set(files) >= libraries | {"CLI/CLI.hpp", "nanobind"}
    record = (about / "RECORD").read_text()
    for name in files.values():
        text = (licences / name).read_text()
        assert "copyright" in text.lower() and f"/bundled/{name},sha256=" in record
        for common in re.findall(r"common-licenses/\w(?:[-.]?\w)*", text):
            assert (licences / common).read_text() == Path("/usr/share", common).read_text()
    fuse = next(name for name in libraries if name.startswith("libfuse3"))
    assert "common-licenses/LGPL-2" in (licences / files[fuse]).read_text()


def test_a_library_of_unknown_licence_stops_the_wheel(fs):
    write_tree(fs.dir, {"shardfs.libs/libodd-0123abcd.so.1": "", "shardfs-1.dist-info/RECORD": ""})
    failure = shell('"$@"', CHECKOUT / "mount-scripts/add-licences.sh", fs.dir, code=1)
    assert re.search("libodd-0123abcd.so.1: .* licence is unknown", failure.stderr)


def test_only_a_mount_asks_for_fuse(bare):
    script = "import shardfs\nwith shardfs.mount('rows.parquet'): pass"
    assert re.search(r"shardfs.Error: .*fuse", bare.python(script, code=1), re.DOTALL)


@pytest.mark.parametrize("folder", ["plain", "."])
def test_each_wheel_mounts_from_a_virtual_environment(fs, bare, folder):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", fs.dir / "venv"], check=True)
    python = fs.dir / "venv/bin/python"
    wheel = next((WHEELS / folder).glob("*.whl"))
    subprocess.run([python, PIP[1], "install", "--quiet", "--no-deps", wheel], check=True)
    write_tree(fs.dir / "photos", image_files())
    script = "import shardfs\nwith shardfs.mount('set') as at: print(len([*at.glob('files/*/*')]))"
    env = {"HOME": str(fs.dir), "PATH": "/usr/bin:/bin", "PYTHONPATH": str(bare.root / "elsewhere")}
    commands = 'venv/bin/shardfs pack photos set --to parquet >&2; "$1" -c "$2"'
    assert shell(commands, python, script, cwd=fs.dir, env=env).stdout == "12\n"


def test_a_build_that_lacks_packages_names_the_command_that_installs_them(fs):
    real = shutil.which("dpkg-query")
    query = f'#!/bin/sh\ncase "$*" in *libzip-dev|*ninja-build) exit 1;; esac\nexec {real} "$@"\n'
    write_tree(fs.dir, {"bin/dpkg-query": query})
    (fs.dir / "bin/dpkg-query").chmod(0o755)
    script = 'cmake -S "$1" -B build -DSKBUILD=2 -DPython_INCLUDE_DIR="$2"'
    env = {"PATH": f"{fs.dir}/bin:/usr/bin:/bin"}
    failure = shell(script, CHECKOUT, sysconfig.get_path("include"), cwd=fs.dir, env=env, code=1)
    assert "sudo apt-get install libzip-dev\n" in failure.stderr
