"""LightGBM and pandas read tables/ as they read the files that went in."""

import contextlib
import socket
import subprocess
import sys

import lightgbm
import numpy as np
import pandas as pd
import pytest
from support.machine import PATIENCE

SETTINGS = {"num_threads": 1, "deterministic": True, "force_row_wise": True, "verbose": -1}
OBJECTIVES = {"binary": "binary", "rank": "lambdarank"}

WORKER = """
import sys
import lightgbm

table, model, port, machines = sys.argv[1:]
settings = {
    "objective": "binary", "tree_learner": "data", "pre_partition": True, "num_machines": 2,
    "machines": machines, "local_listen_port": int(port), "num_threads": 1, "verbose": -1,
}
lightgbm.train(settings, lightgbm.Dataset(table, params=settings), 10).save_model(model)
"""


def write_binary(path, rng):
    features = rng.normal(size=(1500, 12)).round(3)
    labels = features[:, 0] + features[:, 1] * features[:, 2] > 0
    features[rng.random(features.shape) < 0.05] = np.nan
    np.savetxt(path, np.column_stack([labels, features]), ["%d"] + ["%.3f"] * 12, "\t")
    np.savetxt(f"{path}.weight", rng.uniform(0.5, 2, 1500), "%.1f")
    np.savetxt(f"{path}.init", rng.normal(0, 0.1, 1500), "%.2f")


def write_rank(path, rng):
    sizes = rng.integers(1, 25, 80)
    rows = rng.random((sizes.sum(), 40)) * (rng.random((sizes.sum(), 40)) < 0.6)
    lines = [
        f"{int(row[1] * 2 + row[2] * 2)} "
        + " ".join(f"{i}:{x:.2f}" for i, x in enumerate(row) if x)
        for row in rows
    ]
    path.write_text("\n".join(lines) + "\n")
    np.savetxt(f"{path}.query", sizes, "%d")


@pytest.fixture(params=["generated", "examples"])
def sources(request, tmp_path):
    """A folder with binary.train, rank.train and their side files."""
    if request.param == "examples":
        return request.getfixturevalue("shared_data") / "lightgbm"
    write_binary(tmp_path / "binary.train", np.random.default_rng(1))
    write_rank(tmp_path / "rank.train", np.random.default_rng(2))
    return tmp_path


def mounted(fs, source):
    target = fs.fresh("set") / "set.mindrecord"
    fs.run("pack", source, target, "--shards", 2)
    return fs.mount(target, options="ro")


def train(path, **settings):
    settings |= SETTINGS
    return lightgbm.train(settings, lightgbm.Dataset(str(path), params=settings), 15)


@pytest.mark.parametrize("two_round", [False, True])
@pytest.mark.parametrize("task", OBJECTIVES)
def test_training_from_the_mount_predicts_the_same(fs, sources, task, two_round):
    source = sources / f"{task}.train"
    settings = {"objective": OBJECTIVES[task], "two_round": two_round}
    expected = train(source, **settings).predict(str(source))
    assert len(set(expected)) > 100
    mount = mounted(fs, source)
    for name in ["data.tsv", "data.libsvm"]:
        model = train(mount / "tables" / name, **settings)
        assert np.array_equal(model.predict(str(source)), expected), name
        assert np.array_equal(model.predict(str(mount / "tables" / name)), expected), name


def free_ports(count):
    with contextlib.ExitStack() as stack:
        servers = [
            stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)
        ]
        return [server.getsockname()[1] for server in servers]


def test_two_workers_train_from_their_own_parts(fs, sources):
    mount = mounted(fs, sources / "binary.train")
    ports = free_ports(2)
    machines = ",".join(f"127.0.0.1:{port}" for port in ports)
    models = [fs.dir / f"model{rank}" for rank in range(2)]
    with contextlib.ExitStack() as stack:
        workers = []
        for rank, port in enumerate(ports):
            part = mount / f"@part={rank}of2/tables/data.tsv"
            command = [sys.executable, "-c", WORKER, part, models[rank], str(port), machines]
            workers.append(stack.enter_context(subprocess.Popen(command)))
            stack.callback(workers[-1].kill)
        assert [worker.wait(PATIENCE) for worker in workers] == [0, 0]

    rows = np.loadtxt(sources / "binary.train")
    first, second = (lightgbm.Booster(model_file=model) for model in models)
    predicted = first.predict(rows[:, 1:])
    assert np.array_equal(predicted, second.predict(rows[:, 1:]))
    assert first.dump_model()["tree_info"][0]["tree_structure"]["internal_count"] == len(rows)
    assert np.mean((predicted > 0.5) == rows[:, 0]) > 0.7


def test_pandas_reads_the_csv_equal_to_the_source(fs):
    rng = np.random.default_rng(3)
    frame = pd.DataFrame(
        {
            "id": rng.integers(-(2**63), 2**63 - 1, 300),
            "real": rng.normal(size=300) * 10.0 ** rng.integers(-12, 20, 300),
            "whole": rng.integers(0, 5, 300).astype(float),
            "gaps": rng.choice([0.25, np.nan, np.inf], 300),
            "flag": rng.random(300) < 0.5,
            "text": rng.choice(["a,b", 'say "hi"', "two\nlines", "=1+1", "猫", "01234", ""], 300),
        }
    )
    frame.to_csv(fs.dir / "source.csv", index=False)
    tables = mounted(fs, fs.dir / "source.csv") / "tables"
    source, ours = (pd.read_csv(path) for path in [fs.dir / "source.csv", tables / "data.csv"])
    pd.testing.assert_frame_equal(ours, source, check_exact=True)


def test_pandas_reads_a_headerless_source_equal(fs, sources):
    source = pd.read_csv(sources / "binary.train", sep="\t", header=None)
    ours = pd.read_csv(mounted(fs, sources / "binary.train") / "tables/data.csv")
    ours = ours.iloc[:, : source.shape[1]].set_axis(source.columns, axis=1)
    pd.testing.assert_frame_equal(ours, source, check_exact=True)


def test_pandas_reads_a_csv_with_spaces_equal(fs, shared_data):
    source = shared_data / "spaced.csv"
    ours = pd.read_csv(mounted(fs, source) / "tables/data.csv")
    pd.testing.assert_frame_equal(ours, pd.read_csv(source, skipinitialspace=True))
