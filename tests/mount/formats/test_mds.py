"""MosaicML's MDS: its encodings, the folders that it comes in, and damage."""

import base64
import io
import json
import math
import os
import pickle

import numpy as np
import pytest
from PIL import Image
from support.data import noise, png, write_tree
from support.hub import Hub
from support.mds import mds_files
from support.servers import S3Server, WebServer, reach_only_loopback, use_hub, use_s3
from support.servers_proxy import Proxy, Reply

COLUMNS = {"id": "int", "text": "str"}


def rows(first, end):
    return [{"id": number, "text": f"猫 {number}"} for number in range(first, end)]


def make(fs, files):
    return write_tree(fs.fresh("mds"), files)


def three_shards(**options):
    return mds_files(COLUMNS, [rows(0, 4), rows(4, 9), rows(9, 10)], **options)


def within(folder, files):
    return {f"{folder}/{name}": content for name, content in files.items()}


def with_index(files, change):
    index = json.loads(files["index.json"])
    change(index["shards"])
    return {**files, "index.json": json.dumps(index).encode()}


def read_one(fs, stored):
    """The schema's columns, and the sample, of a set with one: {name: (encoding, value)}."""
    columns = {name: encoding for name, (encoding, _) in stored.items()}
    folder = make(fs, mds_files(columns, [[{name: each[1] for name, each in stored.items()}]]))
    fs.verify(folder)
    with fs.mount(folder) as mount:
        schema = json.loads((mount / "schema.json").read_text())["columns"]
    return schema, fs.samples(folder)[0]


def test_numbers_and_text_keep_their_values_in_the_narrowest_type(fs):
    pickled = pickle.dumps(print)
    cases = {
        "a": ("int", -(2**63), "int64", -(2**63)),
        "b": ("int8", -128, "int32", -128),
        "c": ("uint16", 65535, "int32", 65535),
        "d": ("uint32", 2**32 - 1, "int64", 2**32 - 1),
        "e": ("uint64", 2**64 - 1, "string", str(2**64 - 1)),
        "f": ("float16", -(2.0**-24), "float32", -(2.0**-24)),
        "g": ("float64", 0.1, "float64", 0.1),
        "h": ("str_int", 10**30, "string", str(10**30)),
        "i": ("str_float", -math.inf, "float64", -math.inf),
        "j": ("str_decimal", "1.10", "string", "1.10"),
        "k": ("json", {"a": [1, None]}, "string", '{"a": [1, null]}'),
        "l": ("str", "", "string", ""),
        "m": ("png", png(1), "bytes", png(1)),
        "n": ("pkl", pickled, "bytes", pickled),
        "o": ("of_the_future", b"\0\1", "bytes", b"\0\1"),
    }
    schema, sample = read_one(fs, {name: case[:2] for name, case in cases.items()})
    assert {name: (schema[name]["type"], sample[name]) for name in cases} == {
        name: case[2:] for name, case in cases.items()
    }


def test_arrays_are_arrays_where_a_column_has_their_shape_and_else_npy_files(fs):
    table = np.arange(600).reshape(2, 300)
    stored = {
        "fixed": ("ndarray:float16:2,300", table.astype("float16")),
        "tokens": ("ndarray:uint16", table[1].astype("uint16")),
        "shaped": ("ndarray:int8", table.astype("int8")),
        "any": ("ndarray", table.astype("float32")),
        "huge": ("ndarray:uint64:1", np.array([2**64 - 1], "uint64")),
    }
    schema, sample = read_one(fs, stored)
    assert schema["fixed"] == {"type": "float32", "shape": [2, 300]}
    assert schema["tokens"] == {"type": "int32", "shape": [-1]}
    for name in ("shaped", "any", "huge"):
        sample[name] = np.load(io.BytesIO(sample[name]))
        assert sample[name].dtype == stored[name][1].dtype
    for name, (_, array) in stored.items():
        assert np.array_equal(sample[name], array), name


def test_an_array_with_more_dimensions_than_the_first_is_not_flattened(fs):
    arrays = [{"x": np.zeros(4, "int32")}, {"x": np.zeros((2, 2), "int32")}]
    folder = make(fs, mds_files({"x": "ndarray:int32"}, [arrays]))
    (problem,) = fs.json("check", folder, code=None)["problems"]
    assert "column x: the array has 2 dimensions" in problem and "00000001" in problem


def test_bare_pixels_become_files_and_lists_of_pictures_json(fs):
    def bare(image):
        return image.mode, *image.size, image.tobytes()

    colours = Image.frombytes("RGBA", (11, 3), noise(132))
    images = {mode: colours.convert(mode) for mode in ("1", "L", "LA", "RGB", "RGBA", "CMYK", "F")}
    stored = {f"in_{mode}": ("pil", bare(image)) for mode, image in images.items()}
    stored["pngs"] = ("list[png]", [png(1), png(2)])
    stored["jpegs"] = ("jpeg_array", [b"a", b"bc"])
    stored["pils"] = ("list[pil]", [bare(images["RGB"])])
    _, sample = read_one(fs, stored)
    for mode, image in images.items():
        found = (np.load if mode in ("CMYK", "F") else Image.open)(io.BytesIO(sample[f"in_{mode}"]))
        assert np.array_equal(found, image), mode
    lists = {"pngs": [png(1), png(2)], "jpegs": [b"a", b"bc"], "pils": [sample["in_RGB"]]}
    for name, files in lists.items():
        assert list(map(base64.b64decode, json.loads(sample[name]))) == files


@pytest.mark.parametrize("compression", [None, "zstd:7", "gz", "bz2"])
def test_a_set_is_read_from_a_disk_and_from_a_server_that_lists_nothing(fs, compression):
    folder = make(fs, three_shards(compression=compression, hashes=["sha1"]))
    assert fs.samples(folder) == rows(0, 10)
    reach_only_loopback(fs)
    with WebServer(fs.dir / "nginx", root=folder.parent) as server, Proxy(server.url) as proxy:
        url = f"{proxy.url}/{folder.name}"
        assert fs.json("info", url)["samples"] == 10
        assert not [each for each in proxy.requests if "shard.00001" in each.path]
        assert fs.samples(url) == rows(0, 10)
        fs.verify(f"{url}/index.json")
        next(folder.glob("shard.00002.*")).unlink()
        fs.env["XDG_CACHE_HOME"] = str(fs.fresh("cache"))
        assert "shard.00002.mds" in fs.error("copy", url, fs.dir / "new")


def test_a_set_on_a_server_is_forked_though_its_index_is_newer_than_its_shards(fs):
    folder = make(fs, three_shards())
    for shard in folder.glob("*.mds"):
        os.utime(shard, (1_700_000_000, 1_700_000_000))
    reach_only_loopback(fs)
    with WebServer(fs.dir / "nginx", root=folder.parent) as server:
        fs.run("fork", f"{server.url}/{folder.name}", "set.shardfs")
        assert fs.samples(fs.dir / "set.shardfs") == rows(0, 10)


def test_a_file_opens_on_a_server_that_refuses_the_index_which_it_lacks(fs):
    folder = write_tree(fs.fresh("www"), {"rows": '{"a": 1}\n{"a": 2}\n'})
    reach_only_loopback(fs)
    with WebServer(fs.dir / "nginx", root=folder) as server, Proxy(server.url) as proxy:
        proxy.fault = lambda request: Reply(403) if "index.json" in request.path else None
        assert fs.json("info", f"{proxy.url}/rows")["samples"] == 2
        assert any("index.json" in request.path for request in proxy.requests)


@pytest.mark.parametrize("kept", [None, 20])
def test_a_shard_that_a_server_lacks_is_an_outage_and_reads_once_it_is_there(fs, kept):
    files = three_shards()
    folder = make(fs, files)
    shard = folder / "shard.00002.mds"
    shard.unlink()
    if kept:
        shard.write_bytes(files[shard.name][:kept])
    reach_only_loopback(fs)
    with WebServer(fs.dir / "nginx", root=folder.parent) as server:
        url = f"{server.url}/{folder.name}"
        assert shard.name in fs.error("query", url, "@intact")
        with fs.mount(url) as mount:
            with pytest.raises(OSError, match="Input/output"):
                (mount / "samples/00000009/text.txt").read_text()
            shard.write_bytes(files[shard.name])
            # A mount keeps to the version of a file that it first saw.
            if not kept:
                assert len(list((mount / "@intact/samples").iterdir())) == 10
        assert fs.samples(url) == rows(0, 10)


def test_splits_are_read_from_a_bucket_and_from_the_hub(fs):
    files = within("train", three_shards(compression="zstd")) | within("val", three_shards())
    wanted = [{**row, "split": split} for split in ("train", "val") for row in rows(0, 10)]
    with S3Server(fs.dir / "server") as server, Hub(page_size=3) as hub:
        use_hub(fs, hub)
        use_s3(fs, server.url)
        hub.commit("me/set", files | {"README.md": b"# A set\n", ".gitattributes": b""})
        bucket = server.bucket()
        for name, content in files.items():
            bucket.put(f"set/{name}", content)
        assert fs.samples(bucket / "set") == fs.samples("hf://datasets/me/set") == wanted


def test_a_plain_file_beside_a_compressed_one_is_read_only_if_it_is_whole(fs):
    plain = three_shards()
    files = three_shards(compression="zstd")
    files["shard.00000.mds"] = plain["shard.00000.mds"]
    files["shard.00001.mds"] = plain["shard.00001.mds"][:50]
    folder = make(fs, files)
    names = [shard["name"] for shard in fs.json("info", folder)["shards"]]
    assert names == ["shard.00000.mds", "shard.00001.mds.zstd", "shard.00002.mds.zstd"]
    assert fs.samples(folder) == rows(0, 10)


def test_folders_with_an_index_each_are_splits_unless_they_are_numbered(fs):
    parts = [mds_files(COLUMNS, [rows(start, start + 2)]) for start in (0, 2, 4)]

    def folder_of(*names):
        files = {"README.md": b"about"}
        for name, part in zip(names, parts, strict=True):
            files |= within(name, part)
        return make(fs, files)

    assert fs.samples(folder_of("2", "9", "10")) == rows(0, 6)
    found = fs.samples(folder_of("train/0", "test", "unlabelled"))
    assert [each["split"] for each in found[::2]] == ["train", "test", "unlabelled"]


def test_shards_may_differ_in_their_columns(fs):
    other = mds_files({"id": "int32", "a.b": "float32"}, [[{"id": 7, "a.b": 0.5}]])
    folder = make(fs, within("0", mds_files(COLUMNS, [rows(0, 1)])) | within("1", other))
    assert fs.samples(folder) == [*rows(0, 1), {"id": 7, "a_b": 0.5}]


def test_files_may_be_named_and_none_is_passed_over(fs):
    folder = make(fs, with_index(three_shards(), list.pop))
    assert "shard.00002.mds: no index.json of the set lists" in fs.error("info", folder)
    assert fs.samples(folder / "index.json") == rows(0, 9)
    assert fs.samples(folder / "shard.00001.mds") == rows(4, 9)
    whole = make(fs, three_shards())
    assert fs.samples(*sorted(whole.iterdir())) == rows(0, 10)
    (whole / "index.json").unlink()
    assert "shard.00000.mds: no index.json" in fs.error("info", whole)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda shard: shard["raw_data"].update(basename="../x.mds"), "not in its folder"),
        (lambda shard: shard["raw_data"].update(basename="/etc/passwd"), "not in its folder"),
        (lambda shard: shard["raw_data"].update(basename="shard.00001.mds"), "twice"),
        (lambda shard: shard.update(format="csv"), "format 'csv'"),
        (lambda shard: shard.update(version=3), "version 3"),
        (lambda shard: shard.update(samples=2**40), "cannot hold"),
        (lambda shard: shard.update(column_sizes=[8]), "differ in number"),
    ],
)
def test_a_bad_index_is_refused_by_name(fs, change, message):
    folder = make(fs, with_index(three_shards(), lambda shards: change(shards[0])))
    line = fs.error("info", folder)
    assert "index.json" in line and message in line.replace('"', "'")


def test_brotli_is_refused_by_name(fs):
    line = fs.error("info", make(fs, three_shards(compression="br")))
    assert "shard.00000.mds.br: it is compressed with" in line


def test_a_cut_or_missing_shard_is_refused_and_salvage_keeps_the_whole_samples(fs):
    files = three_shards()
    files["shard.00001.mds"] = files["shard.00001.mds"][:-20]
    del files["shard.00002.mds"]
    folder = make(fs, files)
    assert "shard.00001.mds: cut short" in fs.error("info", folder)
    cut, missing = fs.json("check", folder, code=None)["problems"]
    assert "left out 2 samples" in cut and "shard.00002.mds: missing" in missing
    with fs.mount(folder, options="salvage") as mount:
        assert len(list((mount / "samples").iterdir())) == 7


def test_a_shard_with_another_number_of_samples_gives_none(fs):
    folder = make(fs, with_index(three_shards(), lambda shards: shards[1].update(samples=4)))
    assert "shard.00001.mds: it is not the shard of 4" in fs.error("copy", folder, fs.dir / "new")


@pytest.mark.parametrize("function", ["md5", "sha3_256", "blake2b"])
def test_check_and_copy_hold_shards_against_their_hashes(fs, function):
    files = three_shards(hashes=[function])
    folder = make(fs, within("train", files) | within("val", files))
    fs.verify(folder)
    shard = folder / "val/shard.00002.mds"
    shard.write_bytes(shard.read_bytes()[:-1] + b"8")
    wanted = f"val/shard.00002.mds: it does not match the {function}"
    (problem,) = fs.json("check", folder, code=None)["problems"]
    assert wanted in problem and wanted in fs.error("copy", folder, fs.dir / "new")


def test_it_is_copied_but_not_edited(fs):
    folder = make(fs, three_shards())
    fs.run("copy", folder, fs.dir / "new")
    assert fs.samples(fs.dir / "new") == rows(0, 10)
    assert "the set is MDS, which is only read" in fs.mount_error(folder, options="edit")


def test_real_sets(fs, shared_data):
    merged = fs.json("info", shared_data / "mds/merged_index")
    assert [shard["samples"] for shard in merged["shards"]] == [3, 2]
    samples = fs.samples(shared_data / "mds/x")
    assert sorted(sample["_id"] for sample in samples) == list(range(100))
    assert {sample["x"].dtype.name for sample in samples} == {"float64"}
    assert fs.json("info", shared_data / "mds/zstd_64_shards")["samples"] == 9999
    fs.verify(shared_data / "mds/zstd_64_shards")
