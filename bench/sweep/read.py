"""Reads a view from Python, and prints the sum of its labels: `read.py HOW STEPS SET...`."""

import random
import sys

import shardfs


def main() -> None:
    how, steps, *sets = sys.argv[1:]
    view = shardfs.open(sets, steps)
    if how == "samples":
        labels = [sample["label"] for sample in view]
    elif how == "batches":
        labels = [sum(batch["label"]) for batch in view.batches(256)]
    elif how == "worker":  # The first of two, which take batches of 64 in turn.
        labels = [view[i]["label"] for i in range(len(view)) if i % 128 < 64]
    elif how == "random":
        positions = random.Random(0).choices(range(len(view)), k=200)
        labels = [view[i]["label"] for i in positions]
    else:
        import pyarrow

        reader = pyarrow.RecordBatchReader.from_stream(view)
        labels = [sum(batch["label"].to_pylist()) for batch in reader]
    print(sum(labels))


if __name__ == "__main__":
    main()
