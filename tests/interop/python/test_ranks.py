"""@fold, @blend and @deal as a training script uses them."""

import json
import os

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import shardfs
from support.data import write_tree
from support.servers import WebServer
from support.servers_proxy import Proxy

EPOCH = "@fold=1..9of10/@mix=1/@blend=sample.set:0=7,1=3"


def write_lines(fs, ids):
    text = "".join(json.dumps({"id": n, "text": f"line {n}"}) + "\n" for n in ids)
    return write_tree(fs.fresh("lines"), {"rows.jsonl": text}) / "rows.jsonl"


def test_workers_resume_a_blend_of_a_fork_and_served_lines(fs, run_python, numbered):
    script = """
        import json, sys, shardfs

        def ids_of(samples):
            return [sample["id"] for sample in samples]

        if __name__ == "__main__":
            from torch.utils.data import DataLoader

            epoch, hands = shardfs.open(sys.argv[2:], sys.argv[1]), []
            for rank, (workers, start) in enumerate(((0, None), (2, "fork"), (1, "spawn"))):
                own = epoch.steps(f"@rows=600../@deal=300:{rank}of3")
                options = {"num_workers": workers, "multiprocessing_context": start}
                hands.append(list(DataLoader(own, 100, collate_fn=ids_of, **options)))
            print(json.dumps([sum(batch, []) for batch in zip(*hands, strict=True)]))
        """
    fs.run("fork", numbered / "parquet", "fork", "--steps", "label!=3")
    lines = write_lines(fs, range(5000, 5200))
    with WebServer(fs.fresh("nginx"), lines.parent) as server:
        sets = ["fork", f"{server.url}/rows.jsonl"]
        resumed = json.loads(run_python(script, EPOCH, *sets))
        whole = shardfs.open(sets, f"{EPOCH}/@deal=300:0of1")
        assert list(whole.names) == fs.run("query", *sets, f"{EPOCH}/@deal=300:0of1").stdout.split()
        assert resumed == [batch["id"].tolist() for batch in whole.batches(300)][2:]
    assert [sum(n >= 5000 for n in batch) for batch in resumed[:-1]] == [90] * 3


def test_encrypted_sets_are_blended_and_dealt_like_plain_ones(fs):
    key = write_tree(fs.fresh("keys"), {"key": "sixteen byte key"}) / "key"
    for name, ids in (("a", range(300)), ("b", range(1000, 1040))):
        fs.run("pack", write_lines(fs, ids), f"plain-{name}.mindrecord")
        fs.run("pack", write_lines(fs, ids), f"sealed-{name}.mindrecord", "--new-key-file", key)
    steps = f"{EPOCH}/@rows=64../@deal=64:1of2"
    plain = shardfs.open(["plain-a.mindrecord", "plain-b.mindrecord"], steps)
    sealed = shardfs.open(["sealed-a.mindrecord", "sealed-b.mindrecord"], steps, key_file=key)
    assert list(sealed) == list(plain) and len(plain) == 128


@pytest.fixture(scope="module")
def large(module_fs):
    """160 MB, so that a 256th of it is several of the blocks that are fetched."""
    table = pa.table({"data": [os.urandom(10_000) for _ in range(1024)]})
    folder = module_fs.fresh("source")
    pq.write_table(table, folder / "00.parquet", compression="none")
    for number in range(1, 16):
        os.link(folder / "00.parquet", folder / f"{number:02}.parquet")
    target = module_fs.fresh("large") / "set.mindrecord"
    module_fs.run("copy", folder, target, "--compact")
    return target


@pytest.mark.parametrize("how", ["iterator", "index"])
def test_a_rank_fetches_about_its_share_and_then_next_to_nothing(fs, large, how):
    with WebServer(fs.fresh("nginx"), large.parent) as server, Proxy(server.url) as proxy:
        shares = []
        for epoch in range(2):
            view = shardfs.open(f"{proxy.url}/{large.name}", f"@mix={epoch}/@deal=512:3of8")
            samples = view if how == "iterator" else (view[at] for at in range(len(view)))
            own = sum(len(sample["data"]) for sample in samples)
            shares.append(proxy.data_sent / own)
            proxy.reset()
    assert 1 <= shares[0] < 1.25 and shares[1] < 0.12, shares
