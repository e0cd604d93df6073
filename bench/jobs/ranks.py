"""Several ranks under `@deal`: what one fetches, how soon it resumes, and what they learn."""

import itertools
import statistics
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from bench import data, mounts
from bench.jobs import remote
from bench.jobs.training import SEEDS, fashion
from bench.model import Row, at_least, at_most, job
from bench.system import Figures, Stopwatch, expect
from bench.workspace import Workspace

BATCH = 512
RANKS = 8
EPOCHS = 2
HIDDEN = 128
TRAINING, TESTING = "@fold=1..6of7", "@fold=0of7"


def fetched_share(space: Workspace) -> Figures:
    """What one rank fetches in each of two epochs, as a share of what it reads in one."""
    files, figures = data.plain_files(space, "large"), {}
    with remote.served(space) as server, space.scratch() as cache:
        for seed, name in enumerate(("first", "second")):
            with remote.mounted(space, server, cache) as mount:
                view = mount.path / f"@mix={seed}/@deal={BATCH}:3of{RANKS}"
                found, _ = data.read_tree(space, view / "lists/data.list", "given")
                own = _samples(view)
            expect("the files of a rank", found.files, len(own))
            figures[name] = sum(server.bodies) / sum(files[at].stat().st_size for at in set(own))
            server.bodies.clear()
    return figures


def first_batch(space: Workspace, percent: int) -> Figures:
    """A new mount of the remote set, and a rank's first batch after so much of an epoch."""
    files = data.plain_files(space, "large")
    done = len(files) * percent // 100 // BATCH * BATCH
    with remote.served(space) as server, space.scratch() as cache:
        watch = Stopwatch()
        with remote.mounted(space, server, cache) as mount:
            view = mount.path / f"@mix=0/@rows={done}../@deal={BATCH}:3of{RANKS}"
            with open(view / "lists/data.list") as lines:
                paths = [Path(line[:-1]) for line in itertools.islice(lines, BATCH // RANKS)]
            found = [path.read_bytes() for path in paths]
            seconds = watch.lap()
    wanted = [files[_sample(path.stem)].read_bytes() for path in paths]
    expect("the first batch", found == wanted and len(found) == BATCH // RANKS, True)
    return {"seconds": seconds}


def _sample(name: str) -> int:
    return int(name.partition("+")[0])


def _samples(view: Path) -> list[int]:
    return [_sample(name) for name in (view / "lists/samples.list").read_text().split()]


def _accuracy(
    pixels: np.ndarray, labels: np.ndarray, batches: np.ndarray, tested: list[int], seed: int
) -> float:
    """`batches` is by step, place and rank. As under DistributedDataParallel, each rank normalises
    its own samples alone, the gradients are averaged, and rank 0's statistics are kept."""
    import torch
    from torch import nn

    torch.manual_seed(seed)
    x, y = torch.from_numpy(pixels), torch.from_numpy(labels)
    first, last = nn.Linear(x.shape[1], HIDDEN), nn.Linear(HIDDEN, data.CLASSES)
    norm = nn.BatchNorm1d(batches.shape[2] * HIDDEN, affine=False)
    optimizer = torch.optim.Adam([*first.parameters(), *last.parameters()], lr=0.003)
    decay = torch.optim.lr_scheduler.LinearLR(optimizer, 1, 0, len(batches))
    for batch in torch.from_numpy(batches):
        hidden = norm(first(x[batch]).flatten(1)).reshape(-1, HIDDEN)
        optimizer.zero_grad()
        nn.functional.cross_entropy(last(hidden.relu()), y[batch].flatten()).backward()
        optimizer.step()
        decay.step()
    kept = norm.running_mean[:HIDDEN], norm.running_var[:HIDDEN]
    scores = last(nn.functional.batch_norm(first(x[tested]), *kept).relu())
    return float((scores.argmax(1) == y[tested]).float().mean())


def _epoch(view: Path, order: str, seed: int, ranks: int) -> np.ndarray:
    """By step, rank and place. One rank's `@deal` has the parts of any number in a row."""
    if order != "@block":
        dealt = _samples(view / f"{order}={seed}/@deal={BATCH}:0of1")
        return np.reshape(dealt, (-1, ranks, BATCH // ranks))
    own = [f"@even={BATCH}/@block={rank}of{ranks}/@mix={seed}" for rank in range(ranks)]
    blocks = [_samples(view / steps) for steps in own]
    return np.reshape(blocks, (ranks, -1, BATCH // ranks)).swapaxes(0, 1)


def batch_norm(space: Workspace, order: str, ranks: int) -> Figures:
    pixels, labels = fashion(space)
    accuracies = []
    with mounts.shardfs(space, data.packed(space, "small")) as mount:
        tested = _samples(mount.path / TESTING)
        for seed in SEEDS:
            seeds = range(EPOCHS * seed, EPOCHS * (seed + 1))
            epochs = [_epoch(mount.path / TRAINING, order, each, ranks) for each in seeds]
            batches = np.concatenate(epochs).swapaxes(1, 2).copy()
            expect("the samples trained on", len(np.unique(batches)), len(labels) - len(tested))
            accuracies.append(_accuracy(pixels, labels, batches, tested, seed))
    return {"percent": 100 * statistics.mean(accuracies)}


def remote_rows() -> Iterator[Row]:
    ours, work = job(fetched_share), f"Remote: bytes fetched by one rank of {RANKS} under `@deal`"
    yield Row("deal-bytes", work, "its share", at_most(1.25), ours, 1, "first")
    yield Row("deal-again", f"{work}, next epoch", "its share", at_most(0.12), ours, 1, "second")
    work, ours = "Remote: a rank's first batch at 90% of an epoch", job(first_batch, 90)
    yield Row("deal-resume", work, "at the start", at_most(1.5), ours, job(first_batch, 0))


def accuracy_rows() -> Iterator[Row]:
    for ranks in (RANKS, 32):
        dealt, shuffled, blocks = (
            job(batch_norm, order, ranks).once() for order in ("@mix", "@shuffle", "@block")
        )
        name, work = f"deal-accuracy-{ranks}", f"Accuracy with batch norm on {ranks} ranks"
        yield Row(name, work, "`@shuffle`", at_least(0.98), dealt, shuffled, "percent", blocks)
