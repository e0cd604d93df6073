"""A fork finds its base wherever both were taken, and never shows another base's samples."""

import io
import json
import os
import shutil
import tarfile
import zipfile

import pytest
from support.data import image_files, noise, png, read_tree, write_tree
from support.forged import base_record, forge
from support.hub import Hub
from support.mds import mds_files
from support.servers import S3Server, WebServer, reach_only_loopback, use_hub, use_s3
from support.servers_proxy import Proxy
from support.streams import example, record_bytes, tar_bytes

IDS = list(range(10, 22))
NOT_IT = "its base is not the one forked"


def value(number):
    return noise(3000, number)


def tar_of(ids):
    return tar_bytes({f"{n}.bin": value(n) for n in ids})


def jsonl_of(ids):
    return "".join(json.dumps({"id": n, "text": value(n).hex()}) + "\n" for n in ids).encode()


def tfrecord_of(ids):
    return record_bytes([example({"id": [n], "data": [value(n)[:700]]}) for n in ids])


def loose_files(ids):
    """The names stay whatever the order is, so only the content tells."""
    return {f"class{nth % 2}/{nth:02}.bin": value(n) for nth, n in enumerate(ids)}


def zip_of(files):
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w") as archive:
        for name, content in files.items():
            archive.writestr(zipfile.ZipInfo(name), content)
    return out.getvalue()


def two_shards(extension, encode):
    return lambda ids: {f"0.{extension}": encode(ids[:6]), f"1.{extension}": encode(ids[6:])}


def mds_of(ids):
    rows = [{"id": n, "data": value(n)} for n in ids]
    return mds_files({"id": "int", "data": "bytes"}, [rows[:6], rows[6:]])


# What the folder holds for a list of ids, and what is named in it.
BASES = {
    "tar": (two_shards("tar", tar_of), ""),
    "jsonl": (two_shards("jsonl", jsonl_of), ""),
    "tfrecord": (two_shards("tfrecord", tfrecord_of), ""),
    "mds": (mds_of, ""),
    "folder": (loose_files, ""),
    "zip": (lambda ids: {"all.zip": zip_of(loose_files(ids))}, "all.zip"),
    "tars_in_zip": (lambda ids: {"all.zip": zip_of(two_shards("tar", tar_of)(ids))}, "all.zip"),
}


def write_base(fs, kind, ids, folder):
    shutil.rmtree(folder, ignore_errors=True)
    if kind == "mindrecord":
        folder.mkdir(parents=True)
        fs.run("pack", write_tree(fs.fresh("in"), loose_files(ids)), folder / "set", "--compact")
        return folder / "set"
    files, named = BASES[kind]
    return write_tree(folder, files(ids)) / named


def fork_of(fs, *sets, name="clean.shardfs"):
    fs.run("fork", *sets, fs.dir / name)
    return fs.dir / name


def drop(fs, target, name, *flags):
    fs.run(
        "edit", target, "--drop", write_tree(fs.fresh("in"), {"a": f"{name:08}\n"}) / "a", *flags
    )


def shown(fs, target, options=""):
    """The bytes of each file of each sample, by their names."""
    with fs.mount(target, options=f"ro,{options}".rstrip(",")) as mount:
        return {
            sample.name: {path.name: path.read_bytes() for path in sample.iterdir()}
            for sample in (mount / "samples").iterdir()
        }


@pytest.mark.parametrize("kind", [*BASES, "mindrecord"])
def test_a_copy_opens_and_any_other_base_is_refused(fs, kind):
    base = write_base(fs, kind, IDS, fs.dir / "a/data")
    fork = fork_of(fs, base, name="a/clean.shardfs")
    drop(fs, fork, 3)
    wanted = shown(fs, base)
    del wanted["00000003"]

    shutil.copytree(fs.dir / "a", fs.dir / "b", copy_function=shutil.copy)
    shutil.rmtree(fs.dir / "a")
    fork = fs.dir / "b/clean.shardfs"
    assert shown(fs, fork) == wanted

    swapped = [*IDS[:2], IDS[3], IDS[2], *IDS[4:]]
    for ids in [swapped, IDS[6:] + IDS[:6], IDS[:-1], [*IDS, 22], [n + 50 for n in IDS]]:
        write_base(fs, kind, ids, fs.dir / "b/data")
        line = fs.error("query", fork, "@head=1")
        assert f"{fork}: {NOT_IT}: {fs.dir}/b/data" in line and "--base" in line

    shutil.rmtree(fs.dir / "b/data")
    assert "its base is not found" in fs.mount_error(fork)
    moved = write_base(fs, kind, IDS, fs.dir / "c")
    assert shown(fs, fork, f"base={moved}") == wanted
    assert NOT_IT in fs.error("check", fork, "--base", write_base(fs, kind, swapped, fs.dir / "d"))
    drop(fs, fork, 4, "--base", moved)
    assert fs.json("info", fork)["samples"] == len(IDS) - 2


@pytest.mark.parametrize("kind", ["tar", "folder"])
def test_a_change_in_place_that_keeps_size_and_time_is_seen(fs, kind):
    base = write_base(fs, kind, IDS, fs.dir / "data")
    fork = fork_of(fs, base)
    path = base / ("1.tar" if kind == "tar" else "class1/07.bin")
    os.utime(path, (1, 1))
    fs.verify(fork)  # From now on the user's cache vouches for this state.
    path.write_bytes(path.read_bytes().replace(value(17), value(99)))
    os.utime(path, (1, 1))
    assert "has other content" in fs.error("check", fork)


def test_a_large_base_is_known_by_probes(fs):
    def write(name, last):
        with open(fs.dir / name, "wb") as file:
            file.write(tar_bytes({"a.bin": value(0)})[:3584])
            header = tarfile.TarInfo("b.bin")
            header.size = 300 << 20
            file.write(header.tobuf())
            file.seek(header.size - len(last), os.SEEK_CUR)
            file.write(last + bytes(1024))
        return fs.dir / name

    fork = fork_of(fs, write("big.tar", b"x"))
    assert base_record(fork)["shards"][0]["probes"] == 1024
    assert fs.json("info", fork, "--base", write("same.tar", b"x"))["samples"] == 2
    assert "has other content" in fs.error("query", fork, "@head=1", "--base", write("b.tar", b"y"))


def test_shards_that_a_folder_has_gained_are_left_out(fs):
    base = write_tree(fs.dir / "data", {"train/1.jsonl": jsonl_of(IDS)})
    fork = fork_of(fs, base)
    wanted = shown(fs, base)
    write_tree(base, {"train/0.jsonl": b'{"id": 0.5}\n', "test/1.jsonl": jsonl_of([1])})
    assert shown(fs, fork) == wanted
    assert "leaves out the 2 shards" in fs.run("info", fork).stderr


@pytest.mark.parametrize(
    "files, hint",
    [
        ({"train/a.png": png(4, 4), "train.csv": b"id,label\na,1\n"}, "metadata=none"),
        (
            {
                "images/train/a.png": png(4, 4),
                "labels/train/a.txt": b"0 0.5 0.5 0.5 0.5\n",
                "data.yaml": b"train: images/train\nnames: [cat]\n",
            },
            "layout=none",
        ),
    ],
)
def test_a_fork_offers_no_other_way_to_read_its_base(fs, files, hint):
    base = write_tree(fs.dir / "data", files)
    assert hint in fs.run("query", base).stderr
    assert hint not in fs.run("query", fork_of(fs, base)).stderr


def test_the_recorded_order_and_columns_hold_whatever_a_release_would_choose(fs):
    base = write_base(fs, "jsonl", IDS, fs.dir / "data")
    fork = fork_of(fs, base)
    record = base_record(fork)
    forge(fork, shards=record["shards"][::-1], columns={"id": record["columns"]["id"]})
    assert fs.samples(fork) == [{"id": n} for n in IDS[6:] + IDS[:6]]
    forge(fork, columns={"id": {"type": "string"}})
    assert "no longer has the column" in fs.error("check", fork)


@pytest.mark.parametrize("kind", ["mindrecord", "fork", "union"])
def test_a_base_with_a_history_may_go_on(fs, kind):
    first = fs.pack(image_files(), "--compact")
    if kind == "fork":
        first = fork_of(fs, first, name="first.shardfs")
    sets = [first, fs.pack(image_files(each=1), "--compact")] if kind == "union" else [first]
    early = fork_of(fs, *sets, name="early.shardfs")
    wanted = {early: shown(fs, early)}
    drop(fs, first, 1)
    late = fork_of(fs, *sets, name="late.shardfs")
    wanted[late] = shown(fs, late)

    fs.run("pack", write_tree(fs.fresh("in"), {"cat/theirs.png": png(77)}), first, "--append")
    drop(fs, first, 2)
    assert {fork: shown(fs, fork) for fork in wanted} == wanted
    fs.run("pack", write_tree(fs.fresh("in"), {"cat/ours.png": png(78)}), late, "--append")
    assert set(shown(fs, late)) - set(wanted[late]) == {f"{len(wanted[early]):08}"}

    fs.run("prune", first, "--keep", 3)
    assert "no longer has the commit" in fs.error("check", early)
    fs.verify(late)


def test_a_base_that_went_another_way_from_the_same_commit_is_refused(fs):
    base = fs.pack(image_files(), "--compact")
    twin = shutil.copytree(base.parent, fs.dir / "twin") / base.name
    drop(fs, base, 1)
    drop(fs, twin, 2)
    assert "no longer has the commit 2" in fs.error("check", fork_of(fs, base), "--base", twin)


def test_the_settings_and_their_files_go_with_the_fork(fs):
    files = {f"data/x/{n}.png": png(n) for n in range(3)}
    home = write_tree(fs.dir / "a", files | {"marks.csv": "f,n\n0.png,5\n1.png,6\n2.png,7\n"})
    flags = ["--metadata=marks.csv", "--key=f", "--class-from=none"]
    fs.run("fork", "data", "clean.shardfs", *flags, cwd=home)
    fork = home.rename(fs.dir / "b") / "clean.shardfs"
    assert [sample["n"] for sample in fs.samples(fork)] == [5, 6, 7]
    write_tree(fs.dir / "b", {"marks.csv": "f,n\n0.png,6\n1.png,5\n2.png,7\n"})
    assert NOT_IT in fs.error("check", fork)


@pytest.mark.parametrize("kind", ["tar", "folder"])
def test_a_fork_may_lie_in_its_bases_folder(fs, kind):
    base = write_base(fs, kind, IDS, fs.dir / "data")
    wanted = shown(fs, base)
    fork = fork_of(fs, base, name="data/clean.shardfs")
    drop(fs, fork, 0)
    assert shown(fs, base) == wanted
    del wanted["00000000"]
    assert shown(fs, fork) == wanted
    assert ".shardfs" in fs.error("fork", base, base / "other")


def test_names_of_any_bytes_and_links(fs):
    odd = os.fsdecode(b"50%41 [a] {1,2} \xff")
    fork = fork_of(fs, write_tree(fs.dir / odd, {f"{odd}.tar": tar_of(IDS)}))
    (link := fs.fresh("far") / "link.shardfs").symlink_to(fork)
    assert len(shown(fs, link)) == len(IDS)


def test_a_base_moves_between_a_disk_and_a_bucket(fs):
    with S3Server(fs.dir / "s3") as server:
        use_s3(fs, server.url)
        bucket = server.bucket()
        for kind in ["tar", "folder", "zip", "tars_in_zip", "mindrecord"]:
            base = write_base(fs, kind, IDS, fs.dir / kind)
            wanted = shown(fs, base)
            for name, content in read_tree(fs.dir / kind).items():
                bucket.put(f"{kind}/{name}", content)
            url = bucket / str(base.relative_to(fs.dir))
            local = fork_of(fs, base, name=f"local-{kind}.shardfs")
            assert shown(fs, local, f"base={url}") == wanted
            assert shown(fs, fork_of(fs, url, name=f"{kind}.shardfs"), f"base={base}") == wanted
            bucket.put(local.name, local.read_bytes())
            assert shown(fs, bucket / local.name) == wanted


def test_many_remote_shards_cost_what_mounting_them_does(fs):
    shards = {f"{n:02}.tar": tar_of(range(5 * n, 5 * n + 5)) for n in range(40)}
    with S3Server(fs.dir / "s3") as server, Proxy(server.url) as proxy:
        use_s3(fs, proxy.url)
        bucket = server.bucket()
        bucket.put_folder(write_tree(fs.dir / "data", shards), "data/")
        fs.run("query", bucket / "data/", "@head=1")
        proxy.reset()
        fs.run("query", bucket / "data/", "@head=1")
        opening = len(proxy.requests)
        proxy.reset()
        fork = fork_of(fs, bucket / "data/")
        assert len(proxy.requests) <= opening and fork.stat().st_size < 40 * 300 + 6000

        # No probe reaches these two, so only the server can tell.
        bucket.put("data/07.tar", tar_of([35, 36, 38, 37, 39]))
        assert "07.tar was replaced on its server" in fs.error("query", fork, "@head=1")
        bucket.put("data/07.tar", shards["07.tar"])
        fs.run("query", fork, "@head=1")


@pytest.mark.tools("nginx")
def test_a_web_server_may_give_the_same_files_new_times(fs):
    reach_only_loopback(fs)
    with WebServer(fs.fresh("web")) as server:
        write_base(fs, "tar", IDS, server.root / "data")
        fork = fork_of(fs, f"{server.url}/data/{{0..1}}.tar")
        os.utime(server.root / "data/0.tar", (1, 1))
        assert len(shown(fs, fork)) == len(IDS)


def test_a_repository_of_the_hub_is_pinned_to_its_commit(fs):
    with Hub() as hub:
        use_hub(fs, hub)
        commit = hub.commit("me/set", {"train.jsonl": jsonl_of(IDS)})
        fork = fork_of(fs, "hf://datasets/me/set")
        hub.commit("me/set", {"train.jsonl": jsonl_of(IDS[::-1])})
        assert f"hf://datasets/me/set@{commit}" in fs.run("info", fork).stdout
        assert [sample["id"] for sample in fs.samples(fork)] == IDS
