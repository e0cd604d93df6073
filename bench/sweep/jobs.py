"""The jobs of the sweep. To add one, add a line to JOBS.

A job is a line of shell. $SET names the set, $MNT is its mount, and $NEW is a free path. What it
prints must be the same on every format. A peer is SQL on the table `t`, or a line of shell in the
folder of the unpacked values, where $SHARDS are the set's files.
"""

from dataclasses import dataclass
from typing import Any

CONSTANT = 1
LINEAR = 10


@dataclass(frozen=True)
class Sql:
    text: str


@dataclass(frozen=True)
class Job:
    name: str
    script: str
    kinds: str  # Of data. The default run takes those before a "|".
    peer: Sql | str = ""
    growth: int = LINEAR  # How much more there is to do at ten times the size.
    served: bool = False  # Whether the default run also takes it from a server.
    before: str = ""  # An untimed script.
    mount: str = ""  # The options, if it needs $MNT. That shows $NEW if `before` makes it.
    is_first: bool = False  # Whether the offsets of a format without an index are still unknown.
    is_cold: bool = False  # Whether the files are read from the disk, and not from its cache.


ROWS = "text | images tokens"
FILES = "images | videos"
ALL = "images text tokens arrays videos"
FORK = "shardfs fork $SET $NEW"
EDITED = f"{FORK} && shardfs edit $NEW --drop-steps label=1"
SCORES = "(echo id,extra; seq -f %g,0.5 0 399) > $NEW.csv"
CAT = "find $SHARDS -type f -exec cat {} + > /dev/null"
CP = "mkdir $NEW && cp -r $SHARDS $NEW && sync $NEW/*"


def step(steps: str, where: str = "", kinds: str = ROWS, **more: Any) -> Job:
    """`where` ends the SQL that selects the same samples."""
    peer = Sql(f"SELECT id FROM t {where}") if where else ""
    return Job(steps, f"shardfs query $SET '{steps}'", kinds, more.pop("peer", peer), **more)


def tree(name: str, script: str, kinds: str = ROWS, peer: Sql | str = "", **more: Any) -> Job:
    return Job(name, f"cd $MNT && {script}", kinds, peer, **{"mount": "ro", **more})


def listing(path: str, kinds: str = ROWS, **more: Any) -> Job:
    return tree(f"find {path}", f"find '{path}' | wc -l", kinds, **more)


def reading(path: str, order: str, kinds: str, **more: Any) -> Job:
    script = f"read_tree '{path}' {order} 1 | cut -d' ' -f1,2"
    return tree(f"read {path} {order}", script, kinds, **more)


def cold_pass(path: str, order: str, kinds: str, **more: Any) -> Job:
    return reading(path, order, kinds, peer=f"read_tree . {order} 1", is_cold=True, **more)


def rendering(path: str, peer: Sql | str = "", kinds: str = ROWS, **more: Any) -> Job:
    return tree(f"cat {path}", f"cat '{path}' > /dev/null", kinds, peer, **more)


def seeking(how: str, kinds: str, **more: Any) -> Job:
    more = {"growth": CONSTANT, "served": True, **more}
    return tree(how, f"$SEEK columns/data {how}", kinds, f"$SEEK . {how}", **more)


def command(words: str, kinds: str = ROWS, peer: Sql | str = "", **more: Any) -> Job:
    name = " ".join(word for word in words.split() if word not in ("$SET", "$NEW"))
    return Job(name, f"shardfs {words} > /dev/null", kinds, peer, **more)


def in_python(how: str, steps: str, kinds: str, **more: Any) -> Job:
    return Job(f"python {how} {steps}".strip(), f"$READ {how} '{steps}' $SET", kinds, **more)


def exported(options: str, rows: str = "t") -> Sql:
    return Sql(f"COPY {rows} TO '$NEW' ({options})")


def editing(name: str, script: str, kinds: str = ROWS, **more: Any) -> Job:
    script += " && cd / && shardfs commit $MNT > /dev/null"
    return tree(name, script, kinds, before=FORK, mount="edit", **more)


# What docs/performance.md puts down to a format. Each row has lists of patterns for the job, the
# data, the format and the place, and then how many times past a limit it explains.
FORMAT_LIMITS = [
    ("first?info", "*", "webdataset tfrecord jsonl* csv fork", "*", 6),
    ("*", "*", "tar.gz jsonl.zst zip", "*", 3),
    ("*", "text tokens", "jsonl csv", "*", 5),
    ("*", "arrays videos", "parquet fork", "*", 6),
    ("windows together fork", "arrays videos", "mindrecord tfrecord", "*", 5),
    ("first?info label=* data.size=*", "*", "mds arrow", "server", 6),
    ("*", "text tokens", "arrow", "server", 4),
    ("data.size=*", "*", "parquet fork", "server", 10),
    ("fork", "*", "*", "*", 4),
    ("windows", "*", "*", "server", 4),
]

NUMBERED = "QUALIFY row_number() OVER (PARTITION BY {})"

JOBS = [
    # Opening
    Job("first info", "shardfs info $SET > /dev/null", ALL, CAT, served=True, is_first=True),
    tree("one sample", "wc -c < samples/00000003/label.txt", ALL, growth=CONSTANT, served=True),
    # Steps
    step("label=3", "WHERE label = 3", "text images videos | tokens arrays", served=True),
    step("score=0.5../class_name!=c1", "WHERE score >= 0.5 AND class_name != 'c1'"),
    step("file_name=*7.*", "WHERE file_name LIKE '%7.%'", "text images | tokens"),
    step("data=*abc*", "WHERE data LIKE '%abc%'", "text", served=True),
    step("@grep=data:ab+c.?[de]", "WHERE regexp_matches(data, 'ab+c.?[de]')", "text"),
    step("@head=100/data=*abc*", kinds="text", growth=CONSTANT),
    step("@differ=id,label", "WHERE id != label"),
    step("@rows=100..199/@even=64/@part=1of4", growth=CONSTANT),
    step("@shuffle=1/@mix=1/@block=1of2", "ORDER BY random()"),
    step("@fold=data:0of10", "WHERE hash(data) % 10 = 0", "text"),
    step("@mix=1/@blend=sample.set/@rows=256../@deal=256:1of4/@head=64", growth=CONSTANT),
    step("@sort=-score", "ORDER BY score DESC"),
    step("@sort=data", "ORDER BY data", "text"),
    step("@per=data:1", NUMBERED.format("data") + " = 1", "text"),
    step("@beyond=class_name:5", NUMBERED.format("class_name") + " > 5"),
    step("@group=label/@shuffle=1", "ORDER BY hash(label)"),
    step("@fold=0of5", "WHERE hash(id) % 5 = 0", "| text images"),
    step("@fold=file_name:0of5", "WHERE hash(file_name) % 5 = 0"),
    step("@blend=label", "ORDER BY row_number() OVER (PARTITION BY label)"),
    step("@mix=0/@rows=100../@deal=64:1of4/@head=64", growth=CONSTANT),
    step("@rename=score:quality/quality=0.5..", "WHERE score >= 0.5", "| text images"),
    step("@intact", kinds="images text | tokens arrays videos", peer=CAT),
    # Computed fields
    step("data.size=9000..", "WHERE octet_length(data) >= 9000", "images videos", served=True),
    step("@repeated=data.hash", "QUALIFY count(*) OVER (PARTITION BY md5(data)) > 1", FILES),
    step("data.size=700..", "WHERE strlen(data) >= 700", "text"),
    step("data.size=2048", "WHERE len(data) = 2048", "tokens | arrays"),
    step("@beyond=data.hash:1", NUMBERED.format("data") + " > 1", "text tokens"),
    step("sample.name=100..199/sample.set=0", kinds="text | images"),
    step("sample.shard!=none", kinds="| text images"),
    step("data.type=jpg", kinds="images videos"),
    step("data.width=150..", kinds=FILES),
    step("data.seconds=1..", kinds="| images videos"),
    step("@head=200/@repeated=data.dhash", kinds="images", growth=CONSTANT),
    # Directories
    listing("samples", "images | text tokens"),
    listing("folders/data/label", FILES),
    listing("files", FILES),
    tree("ls by/label/3", "ls by/label/3"),
    tree("ls bins/score", "set -- bins/score/* && ls $1"),
    tree("ls -l columns/data", "ls -l columns/data | wc -l", "images tokens videos | text arrays"),
    cold_pass("columns/data", "sorted", "images tokens videos | text arrays", served=True),
    cold_pass("columns/data", "random", "images | text tokens"),
    reading("@shuffle=1/lists/data.list", "given", "images", served=True),
    reading("@shuffle=1/@head=200/columns/data", "listing", "text tokens | images"),
    reading("@mix=1/@head=200/samples", "listing", "| images text tokens"),
    reading("@mix=1/@deal=256:1of4/lists/data.list", "given", "images", served=True),
    reading("@head=100/@resize=64/columns/data", "listing", "images", growth=CONSTANT),
    cold_pass("as/imagefolder/train", "sorted", "images"),
    reading("@columns=data,file_name,label/@rename=file_name:text/as/pairs", "sorted", "images"),
    reading("@boxes=xywh/as/yolo/labels", "sorted", "boxes"),
    reading("@boxes=xywh/as/voc/Annotations", "sorted", "boxes"),
    rendering("@boxes=xywh/as/coco/annotations/instances_train.json", kinds="boxes"),
    rendering("as/webdataset/train-00000.tar", CAT, "images | text tokens videos"),
    rendering("as/jsonl/train-00000.jsonl", exported("FORMAT json"), "text | tokens"),
    seeking("windows", "arrays videos"),
    seeking("together", "videos"),
    rendering("tables/data.jsonl", exported("FORMAT json"), "text tokens | images", served=True),
    rendering("@shuffle=1/tables/data.csv", exported("FORMAT csv", "(FROM t ORDER BY random())")),
    rendering(
        "@columns=label,score,id/tables/data.tsv",
        exported("FORMAT csv", "(SELECT label, score, id FROM t)"),
    ),
    rendering("@columns=label,score,id/tables/data.libsvm", kinds="| text images"),
    rendering("@columns=label,score,id/tables/features.npy", kinds="| text images"),
    rendering("tables/head.jsonl", growth=CONSTANT),
    rendering("@head=10/tables/features.txt", growth=CONSTANT),
    rendering("lists/samples.list", kinds="| text images"),
    rendering("gallery/page-1.js", kinds="images text videos | tokens arrays", growth=CONSTANT),
    rendering("gallery/field-score.js", kinds="| text images"),
    rendering("README.txt", kinds="images text | tokens arrays videos", growth=CONSTANT),
    # Python
    in_python("samples", "", "images text | tokens arrays videos"),
    in_python("samples", "@mix=1", "images | text tokens", served=True),
    in_python("batches", "@shuffle=1", "tokens | images text", served=True),
    in_python("worker", "@mix=1", "images | text tokens", served=True),
    in_python("random", "", "images | text tokens", growth=CONSTANT),
    in_python("arrow", "", "text | images tokens"),
    # Commands
    command("check $SET", "text videos | images tokens arrays", CAT),
    command("check $SET --decode", "| images"),
    command("copy $SET $NEW", "images text arrays | tokens videos", CP, served=True),
    command(
        "copy $SET $NEW --to parquet", "text tokens", exported("COMPRESSION zstd, FORMAT parquet")
    ),
    command("copy $SET $NEW --to jsonl", "text | tokens", exported("FORMAT json")),
    command("copy $SET $NEW --to csv", "text", exported("FORMAT csv")),
    command("copy $SET $NEW --to imagefolder", "| images", "cp -r . $NEW && sync -f $NEW"),
    command("copy $SET $NEW --to webdataset", "images | text tokens arrays videos", CP),
    command("copy $SET $NEW --to tfrecord", "tokens | images text arrays videos", CP),
    command(
        "copy $SET $NEW --to parquet --steps @shuffle=1",
        "text | images tokens",
        exported("COMPRESSION zstd, FORMAT parquet", "(FROM t ORDER BY random())"),
    ),
    command("copy $SET $NEW --steps @head=2", "text images videos"),
    command("fork $SET $NEW", "images text videos", growth=CONSTANT, served=True),
    command("edit $NEW --drop-steps label=3", before=FORK),
    command("edit $NEW --update $NEW.csv --key id --add-columns", before=f"{FORK} && {SCORES}"),
    command("diff $NEW", before=EDITED),
    command("revert $NEW", "| text images", before=EDITED),
    command("prune $NEW", "| text images", before=EDITED),
    command("log $NEW", "| text images", before=EDITED, growth=CONSTANT),
    editing("rm", "rm -r samples/000000[0-4]?", "images | text tokens"),
    editing("mv", "mv by/class_name/c0/0000001? by/class_name/c1", "images | text tokens"),
]
