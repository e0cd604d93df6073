"""Views in other processes and threads: forks, pickles, PyTorch's workers, Ctrl-C and the exit."""

import json
import pickle
import shutil
import signal

import pytest
import shardfs
from support.data import png, write_tree
from support.hub import Hub
from support.machine import PATIENCE, wait_until
from support.manual import examples
from support.servers import S3Server, WebServer, use_hub, use_s3
from support.servers_proxy import Proxy, Reply, Stall

TARS = "webdataset/data-{00000..00003}-of-00004.tar"


def test_forks_in_the_middle_of_reading_neither_hang_nor_lose_their_place(
    run_python, numbered, served
):
    script = """
        import os, random, sys, threading, shardfs

        views = [shardfs.open(each, "@shuffle=1", disk_cache=0) for each in sys.argv[1:]]
        orders = [[int(name) for name in view.names] for view in views]

        def keep_busy():
            while True:
                for each, view in zip(sys.argv[1:], views):
                    view[random.randrange(2000)], next(iter(view)), shardfs.open(each, "label=1")

        threading.Thread(target=keep_busy, daemon=True).start()
        for view, order in zip(views, orders):
            samples = iter(view)
            for position, wanted in enumerate(order):
                if position % 500 == 1:
                    if os.fork() == 0:
                        rest = [sample["id"] for sample in samples]
                        sys.exit(rest != order[position:] or view[7]["id"] != order[7])
                    assert os.wait()[1] == 0
                assert next(samples)["id"] == wanted
        """
    run_python(script, numbered / "set.mindrecord", numbered / "parquet", f"{served.url}/{TARS}")


def test_loaders_give_the_order_of_the_view_however_their_workers_start(run_python, served):
    script = """
        import json, sys, shardfs

        if __name__ == "__main__":
            from torch.utils.data import DataLoader

            view = shardfs.open(sys.argv[1], "@mix=1")
            orders = [[int(name) for name in view.names]]
            for workers, start in ((0, None), (2, "fork"), (1, "spawn")):
                loader = DataLoader(view, 64, num_workers=workers, multiprocessing_context=start)
                orders.append([i for batch in loader for i in batch["id"].tolist()])
            print(json.dumps(orders))
        """
    served.fault = lambda request: None if "sig=hush" in request.path else Reply(403)
    names, *orders = json.loads(run_python(script, f"{served.url}/{TARS}?sig=hush"))
    assert orders == [names] * 3 and sorted(names) == list(range(2000))
    # The workers found in the disk cache what the first pass had fetched.
    assert served.data_sent < 1.5 * 2000 * 7000


@pytest.mark.parametrize("how", ["iterator", "index", "worker by index", "worker by lists"])
def test_reading_in_order_is_fetched_ahead(served, how):
    view = shardfs.open(f"{served.url}/set.mindrecord0", "@shuffle=1", disk_cache=0)
    turns = [range(start, start + 4) for start in range(4, 40, 8)]
    served.reset()
    if how == "iterator":
        samples = iter(view)
        next(samples)
    for turn in [range(20)] if how == "index" else turns if "worker" in how else []:
        view.__getitems__(turn) if "lists" in how else [view[position] for position in turn]
    # Twenty samples lie in at most a third of the blocks.
    wait_until(lambda: served.data_sent > 0.8 * 2000 * 4000, "the rest to be fetched")


def test_a_pickle_holds_no_secret(fs, served, photos, monkeypatch):
    (fs.dir / "token").write_text("hush")
    (fs.dir / "key").write_text("hush" * 4)
    fs.run("copy", photos, "secret.mindrecord", "--new-key-file", "key")
    sealed = shardfs.open("secret.mindrecord", "@shuffle=1", key_file="key")
    by_token = shardfs.open(f"{served.url}/{TARS}", "@head=3", token_file="token")
    monkeypatch.chdir("/")
    for view in (sealed, by_token):
        assert b"hush" not in pickle.dumps(view)
        assert list(pickle.loads(pickle.dumps(view))) == list(view)

    served.fault = lambda request: None if "sig=hush" in request.path else Reply(403)
    signed = pickle.dumps(shardfs.open(f"{served.url.replace('//', '//me:hush@')}/{TARS}?sig=hush"))
    assert b"hush" not in signed
    with pytest.raises(shardfs.Error, match="a pickle leaves out the password and the query"):
        pickle.loads(signed)


@pytest.mark.parametrize("kind", ["set", "fork"])
def test_a_pickle_keeps_its_snapshot_through_commits(fs, photos, kind):
    if kind == "fork":
        fs.run("fork", photos, photos := fs.dir / "photos.shardfs")
    view = shardfs.open(photos).steps("@shuffle=1")
    samples, names, pickled = list(view), list(view.names), pickle.dumps(view)
    (fs.dir / "drop.txt").write_text("00000003\n")
    more = write_tree(fs.dir / "more", {"cat/new.png": png("new")})
    for commit in (("pack", more, photos, "--append"), ("edit", photos, "--drop", "drop.txt")):
        fs.run(*commit)
        for each in (pickled, pickle.dumps(view)):
            again = pickle.loads(pickle.dumps(pickle.loads(each)))
            assert list(again) == samples and again.names == names


def test_a_pickle_leaves_out_new_shards_and_refuses_other_contents(fs, numbered):
    folder = fs.fresh("shards")
    first, second, third, _ = sorted((numbered / "parquet").glob("*.parquet"))
    shutil.copy(second, folder / "b.parquet")
    pickled = pickle.dumps(shardfs.open(folder))
    shutil.copy(first, folder / "a.parquet")
    assert [sample["id"] for sample in pickle.loads(pickled)] == list(range(500, 1000))
    shutil.copy(third, folder / "b.parquet")
    with pytest.raises(shardfs.Error, match="has changed since the view was opened"):
        pickle.loads(pickled)


def test_a_pickle_of_several_sets_opens_while_they_stay_the_same(fs, photos, numbered):
    view = shardfs.open([photos, numbered / "parquet"], "@mix=0/@blend=sample.set/@head=20")
    assert list(pickle.loads(pickle.dumps(view))) == list(view)
    fs.run("edit", photos, "--drop-steps", "@head=1")
    with pytest.raises(shardfs.Error, match="has changed since the view was opened"):
        pickle.loads(pickle.dumps(view))


def test_a_pickle_of_a_file_that_a_server_has_just_got_opens_until_it_changes(fs):
    folder = write_tree(fs.fresh("www"), {"rows.jsonl": '{"n": 1}\n'})
    with WebServer(fs.fresh("nginx"), folder) as server:
        (folder / "rows.jsonl").touch()
        pickled = pickle.dumps(shardfs.open(f"{server.url}/rows.jsonl"))
        assert list(pickle.loads(pickled)) == [{"n": 1}]
        (folder / "rows.jsonl").write_text('{"n": 22}\n')
        with pytest.raises(shardfs.Error, match="has changed"):
            pickle.loads(pickled)


def test_a_pickle_is_refused_if_only_the_etag_of_its_file_has_changed():
    def serve(etag, row):
        headers = {"ETag": etag, "Last-Modified": "Mon, 01 Jan 2024 00:00:00 GMT"}
        return lambda request: (
            Reply(200, headers, row) if request.path == "/a.jsonl" else Reply(404)
        )

    with Proxy("http://127.0.0.1:1") as server:
        server.fault = serve("first", b'{"n": 1}\n')
        pickled = pickle.dumps(shardfs.open(f"{server.url}/a.jsonl"))
        assert list(pickle.loads(pickled)) == [{"n": 1}]
        server.fault = serve("second", b'{"n": 2}\n')
        with pytest.raises(shardfs.Error, match="has changed"):
            pickle.loads(pickled)


def test_a_pickle_keeps_the_commit_of_a_hub_repository(fs, monkeypatch):
    with Hub() as hub:
        use_hub(fs, hub)
        monkeypatch.setenv("HF_ENDPOINT", hub.url)
        for name in ("HF_HUB_OFFLINE", "HF_DATASETS_OFFLINE"):  # Other modules set them.
            monkeypatch.delenv(name, raising=False)
        hub.commit("owner/name", {"train.jsonl": b'{"n": 1}\n'})
        pickled = pickle.dumps(shardfs.open("hf://datasets/owner/name", "@columns=n"))
        hub.commit("owner/name", {"train.jsonl": b'{"n": 22}\n'})
        monkeypatch.setenv("XDG_CACHE_HOME", str(fs.fresh("cache")))
        assert list(pickle.loads(pickled)) == [{"n": 1}]
        assert shardfs.open("hf://datasets/owner/name")[0]["n"] == 22


@pytest.mark.parametrize(
    "call",
    [
        "shardfs.open(sys.argv[1], disk_cache=0)",
        "view.steps('data.hash=1')",
        "view[1000]",
        "list(view)",
        "pyarrow.table(view)",
    ],
)
def test_ctrl_c_ends_a_wait_for_a_silent_server(python, served, call):
    script = f"""
        import sys, time, pyarrow, shardfs

        view = shardfs.open(sys.argv[1], disk_cache=0, timeout=10_000)
        print("open", flush=True)
        input()
        try:
            try:
                {call}
            except OSError:  # That is all that pyarrow can raise, and the interrupt follows it.
                assert {"pyarrow" in call}
                time.sleep(0)
        except KeyboardInterrupt:
            print("interrupted", flush=True)
        input()
        print(sum(sample["id"] for sample in view))
        """
    process = python(script, f"{served.url}/set.mindrecord0")
    assert process.stdout.readline() == "open\n"
    served.reset()
    served.fault = lambda request: Stall()
    print(file=process.stdin, flush=True)
    wait_until(lambda: served.requests, "a request")
    process.send_signal(signal.SIGINT)
    assert process.stdout.readline() == "interrupted\n"
    served.fault = lambda request: None
    assert process.communicate("\n", PATIENCE) == (f"{sum(range(2000))}\n", "")


def test_threads_share_a_view_and_may_still_read_at_the_exit(run_python, numbered):
    script = """
        import sys, threading, shardfs
        from concurrent.futures import ThreadPoolExecutor

        view = shardfs.open(sys.argv[1])
        with ThreadPoolExecutor(4) as pool:
            assert [s["id"] for s in pool.map(view.__getitem__, range(2000))] == list(range(2000))

        def read_for_ever():
            while True:
                list(view.steps("@shuffle=1"))

        for _ in range(3):
            threading.Thread(target=read_for_ever, daemon=True).start()
        unfinished = iter(view)
        print(next(unfinished)["id"], sorted({"numpy", "pyarrow", "torch"} & set(sys.modules)))
        """
    assert run_python(script, numbered / "parquet") == "0 []\n"


def test_the_lines_of_the_manual_train_from_a_bucket_and_resume(fs, run_python, numbered):
    script = """
        import json, sys, shardfs
        from torch.utils.data import DataLoader

        def batches_of(ranks, done, stop):
            # Gives the ids of each global batch, and the last checkpoint.
            batches, saved = {}, []
            for rank in range(ranks):
                names = {"epoch": 1, "done": done, "rank": rank, "ranks": ranks}

                def train(batch):
                    if names["done"] == stop:
                        raise InterruptedError
                    batches.setdefault(names["done"], []).extend(batch["id"].tolist())

                names |= {"train": train, "save": lambda *state: saved.append(state)}
                try:
                    exec(sys.argv[1], {"shardfs": shardfs, "DataLoader": DataLoader}, names)
                except InterruptedError:
                    pass
            return [sorted(ids) for ids in batches.values()], saved[-1][1]

        before, done = batches_of(2, 0, 768)
        print(json.dumps([before + batches_of(4, done, None)[0], batches_of(1, 0, None)[0]]))
        """
    _, lines = examples("python.md")["With a DataLoader"]
    with S3Server(fs.fresh("minio")) as server:
        use_s3(fs, server.url)
        bucket = server.bucket()
        bucket.put_folder(numbered / "parquet", "train/")
        lines = lines.replace("s3://bucket/train/", bucket / "train/")
        resumed, unbroken = json.loads(run_python(script, lines))
    assert resumed == unbroken and {i for batch in resumed for i in batch} == set(range(2000))
