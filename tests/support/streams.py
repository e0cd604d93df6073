"""Tars by Python's tarfile, and TFRecord files by protobuf's own encoder."""

import functools
import io
import struct
import tarfile

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory, text_format


def tar_bytes(members, form=tarfile.PAX_FORMAT):
    """`members` is {name: content} or such pairs. A content may be a link: (type, target)."""
    file = io.BytesIO()
    with tarfile.open(fileobj=file, mode="w", format=form) as tar:
        for name, content in members.items() if isinstance(members, dict) else members:
            member = tarfile.TarInfo(name)
            if isinstance(content, tuple):
                member.type, member.linkname = content
                content = b""
            content = content.encode() if isinstance(content, str) else content
            member.size = len(content)
            tar.addfile(member, io.BytesIO(content))
    return file.getvalue()


def _message(name, *fields):
    text = f'message_type {{ name: "{name}" '
    for number, (label, kind, field) in enumerate(fields, 1):
        typed = f"type: TYPE_{kind.upper()}" if kind.islower() else f'type_name: "{kind}"'
        text += f'field {{ name: "{field}" number: {number} label: LABEL_{label} {typed} }} '
    return text + "}"


@functools.cache
def _example_class(is_packed):
    """TensorFlow's SequenceExample, whose first field is an Example's only one."""
    one, many = "OPTIONAL", "REPEATED"
    lists = {"bytes": "BytesList", "float": "FloatList", "int64": "Int64List"}
    messages = [
        *(_message(name, (many, kind, "value")) for kind, name in lists.items()),
        _message("Feature", *((one, name, f"{kind}_list") for kind, name in lists.items())),
        _message("FeatureList", (many, "Feature", "feature")),
        _message("Entry", (one, "string", "key"), (one, "Feature", "value")),
        _message("ListEntry", (one, "string", "key"), (one, "FeatureList", "value")),
        _message("Features", (many, "Entry", "feature")),
        _message("FeatureLists", (many, "ListEntry", "feature_list")),
        _message("Example", (one, "Features", "features"), (one, "FeatureLists", "feature_lists")),
    ]
    text = f'name: "example.proto" syntax: "proto{3 if is_packed else 2}" {" ".join(messages)}'
    pool = descriptor_pool.DescriptorPool()
    pool.Add(text_format.Parse(text, descriptor_pb2.FileDescriptorProto()))
    described = pool.FindMessageTypeByName("Example")
    if hasattr(message_factory, "GetMessageClass"):
        return message_factory.GetMessageClass(described)
    return message_factory.MessageFactory(pool).GetPrototype(described)


def _fill(feature, values):
    """None has no kind, and a type stands for an empty list of it."""
    feature.SetInParent()
    if values is None:
        return
    values = values if isinstance(values, list | type) else [values]
    kind = values if isinstance(values, type) else type(values[0])
    target = getattr(feature, {int: "int64_list", float: "float_list"}.get(kind, "bytes_list"))
    target.SetInParent()
    if isinstance(values, list):
        target.value.extend(value.encode() if kind is str else value for value in values)


def example(features, sequences=None, is_packed=True):
    message = _example_class(is_packed)()
    for name, values in features.items():
        _fill(message.features.feature.add(key=name).value, values)
    for name, steps in (sequences or {}).items():
        entry = message.feature_lists.feature_list.add(key=name)
        for values in steps:
            _fill(entry.value.feature.add(), values)
    return message.SerializeToString()


def parse_example(data):
    return _example_class(True).FromString(data)


_CRC_TABLE = [
    functools.reduce(lambda crc, _: crc >> 1 ^ 0x82F63B78 * (crc & 1), range(8), byte)
    for byte in range(256)
]


def masked_crc(data):
    crc = 0xFFFFFFFF
    for byte in data:
        crc = _CRC_TABLE[crc & 255 ^ byte] ^ crc >> 8
    crc ^= 0xFFFFFFFF
    return struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF)


def record_bytes(records):
    """A record is bytes, or an Example's {name: values}."""
    parts = []
    for record in records:
        data = example(record) if isinstance(record, dict) else record
        length = struct.pack("<Q", len(data))
        parts += [length, masked_crc(length), data, masked_crc(data)]
    return b"".join(parts)


def split_records(content):
    while content:
        end = 12 + struct.unpack_from("<Q", content)[0]
        assert content[end : end + 4] == masked_crc(content[12:end])
        yield content[12:end]
        content = content[end + 4 :]


def put(fs, name, content):
    (fs.dir / name).parent.mkdir(exist_ok=True)
    (fs.dir / name).write_bytes(content)
    return fs.dir / name
