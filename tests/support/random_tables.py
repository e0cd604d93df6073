"""Arrow tables of seeded random schemas, with nulls at every depth that allows them."""

import math
import random
from decimal import Decimal

import pyarrow as pa

NAMES = ["a", "b c", "a.b", "a_b", "问题", "Label", "1st", 'q"uote', "bytes", "path", "x-y", "é"]
TEXTS = [
    "",
    "a",
    "null",
    "[1]",
    'say "hi"\n',
    "雪 \U0001f600",
    "\\u0041\t",
    "long enough to lie apart",
]
FLOATS = [0.0, -0.0, 0.5, -1.25, 1024.0, math.inf, -math.inf, math.nan]
UNITS = ["ms", "us", "ns"]


def _leaf_type(chance):
    unit = chance.choice(UNITS)
    return chance.choice(
        [
            pa.null(),
            pa.bool_(),
            *(pa.type_for_alias(f"{u}int{bits}") for u in ("", "u") for bits in (8, 16, 32, 64)),
            pa.float16(),
            pa.float32(),
            pa.float64(),
            pa.string(),
            pa.large_string(),
            pa.binary(),
            pa.large_binary(),
            pa.binary(3),
            pa.dictionary(chance.choice([pa.int8(), pa.int32()]), pa.string()),
            pa.date32(),
            pa.time32("ms"),
            pa.time64(chance.choice(["us", "ns"])),
            pa.timestamp(unit),
            pa.timestamp(unit, chance.choice(["UTC", "Asia/Tokyo", "+01:30"])),
            pa.duration(unit),
            pa.decimal128(chance.randint(6, 38), chance.randint(0, 6)),
            pa.decimal256(60, 20),
        ]
    )


def _field(chance, name, depth):
    kind = chance.choice(["leaf"] * 3 + ["list", "large", "fixed", "struct", "struct", "map"])
    if depth == 0 or kind == "leaf":
        own = _leaf_type(chance)
    elif kind == "struct":
        own = pa.struct(_fields(chance, chance.randint(1, 3), depth - 1))
    elif kind == "map":
        own = pa.map_(chance.choice([pa.string(), pa.int32()]), _field(chance, "value", depth - 1))
    else:
        item = _field(chance, "element", depth - 1)
        own = (
            pa.large_list(item) if kind == "large" else pa.list_(item, 2 if kind == "fixed" else -1)
        )
    return pa.field(name, own, nullable=pa.types.is_null(own) or chance.random() < 0.8)


def _fields(chance, count, depth):
    return [_field(chance, name, depth) for name in chance.sample(NAMES, count)]


def _value(chance, field, nulls):
    own = field.type
    if pa.types.is_null(own) or (field.nullable and chance.random() < nulls):
        return None
    if pa.types.is_struct(own):
        return {member.name: _value(chance, member, nulls) for member in own}
    if pa.types.is_map(own):
        keys = chance.sample(
            TEXTS if own.key_type == pa.string() else range(9), chance.randint(0, 2)
        )
        return [(key, _value(chance, own.item_field, nulls)) for key in keys]
    if pa.types.is_nested(own):
        length = getattr(own, "list_size", chance.randint(0, 3))
        return [_value(chance, own.value_field, nulls) for _ in range(length)]
    if pa.types.is_boolean(own):
        return chance.random() < 0.5
    if pa.types.is_integer(own):
        least = -(1 << own.bit_width - 1) if pa.types.is_signed_integer(own) else 0
        return chance.choice([least, least + (1 << own.bit_width) - 1, chance.randint(0, 99)])
    if pa.types.is_floating(own):
        return chance.choice([*FLOATS, chance.uniform(-9, 9)])
    if pa.types.is_decimal(own):
        digits = chance.randrange(10 ** chance.randint(1, own.precision))
        return Decimal(f"{chance.choice('+-') if digits else ''}{digits}e-{own.scale}")
    if pa.types.is_time(own):
        return chance.randrange(86_400 * 1000 ** (UNITS.index(own.unit) + 1))
    if pa.types.is_temporal(own):
        most = (1 << own.bit_width - 1) - 1
        return chance.choice([0, -1, most, -most, chance.randint(-most, most)])
    if "binary" in str(own):
        return chance.randbytes(3 if pa.types.is_fixed_size_binary(own) else chance.randint(0, 20))
    return chance.choice(TEXTS)


def random_table(seed, rows=12):
    chance = random.Random(seed)
    schema = pa.schema(_fields(chance, 8, 3))
    columns = []
    for field in schema:
        nulls = chance.choice([0, 0.3])
        columns.append(pa.array([_value(chance, field, nulls) for _ in range(rows)], field.type))
    return pa.table(columns, schema=schema)


def plain_values(values):
    """An array as Python values. Times are numbers, and NaN and -0.0 equal only themselves."""
    if isinstance(values, pa.ChunkedArray):
        return [value for chunk in values.chunks for value in plain_values(chunk)]
    return [_plain(scalar) for scalar in values]


def _plain(scalar):
    own = scalar.type
    if not scalar.is_valid:
        return None
    if pa.types.is_struct(own):
        return [_plain(scalar[i]) for i in range(own.num_fields)]
    if isinstance(scalar, pa.ExtensionScalar | pa.DictionaryScalar):
        return _plain(scalar.value)
    if pa.types.is_nested(own):
        return plain_values(scalar.values)
    if pa.types.is_temporal(own):
        return scalar.value
    return repr(scalar.as_py()) if pa.types.is_floating(own) else scalar.as_py()
