"""TFRecord files from protobuf's own encoder, and those that we write."""

import errno
import json
import os
import re
import struct

import numpy as np
import pytest
from support.data import noise, png, sample_files
from support.mount import read_samples
from support.streams import example, masked_crc, parse_example, put, record_bytes, split_records


def mount_records(fs, *shards):
    return fs.mount(*(put(fs, f"part-{i}", record_bytes(shard)) for i, shard in enumerate(shards)))


def table(mount):
    """{column: (type, shape, a value or None for each sample)}"""
    samples = read_samples(mount)
    return {
        name: (
            column["type"],
            column.get("shape"),
            [s[name].tolist() if "shape" in column and name in s else s.get(name) for s in samples],
        )
        for name, column in json.loads((mount / "schema.json").read_text())["columns"].items()
    }


@pytest.mark.parametrize("is_packed", [True, False])
def test_features_become_scalars_arrays_strings_and_json(fs, is_packed):
    features = {
        "image/class/label": [-(2**63), 2**63 - 1],
        "score": [0.5, -np.inf],
        "pair": [[1, 2], [3, 4]],
        "boxes": [[0.25, 1.0, 2.0], float],
        "name": ["猫" * 200, ""],
        "image": [png(0), b"plain"],
        "words": [["a", '"b'], ["c"]],
        "frames": [[b"\xff", b"a"], bytes],
        "mask": [bytes, b"\xfe"],
        "company": [None, "x"],
        "never": [None, None],
    }
    records = [example({k: v[i] for k, v in features.items()}, None, is_packed) for i in (0, 1)]
    mount = mount_records(fs, records[:1], [], records[1:])
    assert table(mount) == {
        "image_class_label": ("int64", None, [-(2**63), 2**63 - 1]),
        "score": ("float32", None, [0.5, -np.inf]),
        "pair": ("int64", [2], [[1, 2], [3, 4]]),
        "boxes": ("float32", [-1], [[0.25, 1.0, 2.0], []]),
        "name": ("string", None, ["猫" * 200, ""]),
        "image": ("bytes", None, [png(0), b"plain"]),
        "words": ("string", None, ['["a","\\"b"]', '["c"]']),
        "frames": ("string", None, ['["/w==","YQ=="]', "[]"]),
        "mask": ("bytes", None, [None, b"\xfe"]),
        "company": ("string", None, [None, "x"]),
        "never": ("string", None, [None, None]),
    }
    assert re.search("'frames'.*Base64", mount.messages)


@pytest.mark.parametrize("bits", [32, 64])
def test_integers_of_every_length_are_written_and_read_as_protobuf_does(fs, bits):
    edges = [sign * 2**n + step for n in range(bits - 1) for sign in (1, -1) for step in (-1, 0)]
    lists = [np.random.default_rng(n).choice(edges, n).tolist() for n in (1, 2, 3000)]
    source = fs.pack(sample_files([{"data": np.array(each, f"int{bits}")} for each in lists]))
    fs.run("copy", source, "out", "--to", "tfrecord")
    (shard,) = (fs.dir / "out").glob("*.tfrecord")
    records = map(parse_example, split_records(shard.read_bytes()))
    entries = (entry for record in records for entry in record.features.feature)
    written = [list(entry.value.int64_list.value) for entry in entries if entry.key == "data"]
    assert written == lists
    assert table(fs.mount(shard))["data"] == (f"int{bits}", [-1], written)


def test_names_that_clash_and_kinds_that_differ_lose_nothing(fs):
    first = {"a/b": 1, "a_b": 2, "number": 3, "huge": 2**60 + 1, "any": "x"}
    mount = mount_records(fs, [first], [{"number": 0.5, "huge": 0.5, "any": 7, "late": 1}])
    assert table(mount) == {
        "a_b": ("int64", None, [2, None]),
        "a_b_2": ("int64", None, [1, None]),
        "number": ("float64", None, [3.0, 0.5]),
        "huge": ("string", None, [f"[{2**60 + 1}]", "[0.5]"]),
        "any": ("string", None, ['["x"]', "[7]"]),
        "late": ("int64", None, [None, 1]),
    }
    assert all(f"'{name}'" in mount.messages for name in ("a/b", "number", "huge", "any"))


def test_a_sequence_example_gives_its_lists(fs):
    sequences = [
        {"xy": [[1.0, 2.0], [3.0, 4.0]], "ragged": [[1], None, [2, 3]], "id": ["a", "b"]},
        {"xy": [], "ragged": [], "id": [["c", "d"]]},
    ]
    assert table(mount_records(fs, [example({"id": 5}, each) for each in sequences])) == {
        "id": ("int64", None, [5, 5]),
        "id_2": ("string", None, ['[["a"],["b"]]', '[["c","d"]]']),
        "ragged": ("string", None, ["[[1],null,[2,3]]", "[]"]),
        "xy": ("float32", [-1, 2], [[[1.0, 2.0], [3.0, 4.0]], []]),
    }


def test_large_values_are_read_in_pieces(fs):
    record = {"data": b"\xff" + noise(300_000), "ids": list(range(-9, 50_000))}
    mount = mount_records(fs, [record])
    (sample,) = (mount / "samples").iterdir()
    with open(sample / "data.bin", "rb", buffering=0) as file:
        assert os.pread(file.fileno(), 999, 200_000) == record["data"][200_000:200_999]
    (read,) = read_samples(mount)
    assert (read["data"], read["ids"].tolist()) == (record["data"], record["ids"])


def numbered(count):
    return [{"n": i, "data": b"\xff" + noise(300, i)} for i in range(count)]


def test_a_bad_checksum_damages_its_sample_alone(fs):
    content = bytearray(record_bytes(numbered(3)))
    content[len(content) // 2] ^= 1
    path = put(fs, "set.tfrecord", content)
    mount = fs.mount(path)
    assert "sample 1 (the record does not match its checksum)" in mount.messages
    assert sorted(os.listdir(mount / "@intact/by/n")) == ["0", "2"]
    assert (mount / "samples/00000002/data.bin").read_bytes() == numbered(3)[2]["data"]
    with pytest.raises(OSError) as failure:
        (mount / "samples/00000001/data.bin").read_bytes()
    assert failure.value.errno == errno.EIO
    result = fs.run("check", path, code=None)
    assert result.returncode != 0 and "its sample 1" in result.stdout + result.stderr


def test_a_bit_that_flips_after_the_scan_is_not_served(fs):
    content = record_bytes(numbered(300))
    path = put(fs, "set.tfrecord", content)
    mount, before = fs.mount(path), path.stat()
    with open(path, "r+b") as file:
        os.pwrite(file.fileno(), bytes([content[-6] ^ 1]), len(content) - 6)
    # A failing disk moves no time. The chmod accounts for the one that cannot be set back.
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    path.chmod(0o400)
    with pytest.raises(OSError):
        (mount / "samples/00000299/data.bin").read_bytes()
    assert "does not match its checksum" in mount.log


def test_a_cut_or_a_damaged_length_is_named_and_salvaged(fs):
    two, three = record_bytes(numbered(2)), record_bytes(numbered(3))
    for content in [three[:-1], three[: len(two) + 5], two + b"\1" + three[len(two) + 1 :]]:
        path = put(fs, "set.tfrecord", content)
        assert re.search(f"set.tfrecord: .* byte {len(two)}.*salvage", fs.error("info", path))
    assert read_samples(fs.mount(path, options="salvage")) == numbered(2)


def test_other_records_are_refused_by_name(fs):
    path = put(fs, "lines.tfrecord", record_bytes([b"a line of text"]))
    assert re.search("lines.tfrecord: .*no tf.train.Example", fs.error("info", path))
    length = struct.pack("<Q", 1 << 40)
    assert "limit of 1.0 GiB" in fs.error("info", put(fs, "huge", length + masked_crc(length)))


def test_we_write_plain_features_and_notice_when_they_are_changed(fs):
    rows = [{"n": -3, "x": 0.1, "text": "é", "points": np.ones((2, 2), np.float32)}]
    source = fs.pack(sample_files(rows))
    result = fs.run("copy", source, "new", "--to=tfrecord")
    assert "x/float64 has its exact bytes" in result.stdout + result.stderr
    (shard,) = (fs.dir / "new").glob("*.tfrecord")
    (message,) = map(parse_example, split_records(shard.read_bytes()))
    features = {entry.key: entry.value for entry in message.features.feature}
    assert features["n"].int64_list.value == [-3]
    assert features["text"].bytes_list.value == ["é".encode()]
    assert features["points"].float_list.value == [1.0] * 4
    assert features["x"].float_list.value == [np.float32(0.1)]
    assert table(fs.mount(shard))["x"] == ("float64", None, [0.1])

    features["x"].float_list.value[0] = 2.0  # Protobuf keeps the field with our schema.
    mount = fs.mount(put(fs, "changed", record_bytes([message.SerializeToString()])))
    assert table(mount)["x"] == ("float32", None, [2.0])
    assert "do not fit the schema which they record" in mount.messages


def test_raw_masks_are_bytes_and_a_stray_control_byte_leaves_text_a_text(fs):
    masks, texts = [b"\0\1\1\0", b"abc"], ["a\0 stray byte", "\t\r\n"]
    records = [example({"mask": masks[i], "text": texts[i]}) for i in (0, 1)]
    wanted = {"mask": ("bytes", None, masks), "text": ("string", None, texts)}
    assert table(mount_records(fs, records)) == wanted
