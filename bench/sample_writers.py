"""Writes class folders in a peer's format: `python -m bench.sample_writers FORMAT FILES FOLDER`.

The samples are shuffled first, as the peers' manuals advise, and fill about 16 shards.
"""

import random
import sys
from pathlib import Path

from bench.sample_loaders import SHARDS, Sample


def _sample(file: tuple[str, int]) -> Sample:
    return {"data": Path(file[0]).read_bytes(), "label": file[1]}


def main() -> None:
    kind, source, folder = sys.argv[1], Path(sys.argv[2]), sys.argv[3]
    classes = sorted(source.iterdir())
    files = [(str(path), n) for n, each in enumerate(classes) for path in sorted(each.iterdir())]
    random.Random(0).shuffle(files)
    count = -(-len(files) // SHARDS)
    if kind == "litdata":
        import litdata

        litdata.optimize(_sample, files, folder, chunk_size=count, num_workers=1)
    elif kind == "mds":
        from streaming import MDSWriter

        size = sum(Path(path).stat().st_size + 20 for path, _ in files) // SHARDS * 101 // 100
        columns = {"data": "bytes", "label": "int"}
        with MDSWriter(out=folder, columns=columns, size_limit=size) as shards:
            for file in files:
                shards.write(_sample(file))
    elif kind == "webdataset":
        import webdataset

        with webdataset.ShardWriter(f"{folder}/%02d.tar", maxcount=count, verbose=0) as tars:
            for number, (path, label) in enumerate(files):
                tars.write(
                    {"__key__": str(number), path[-3:]: Path(path).read_bytes(), "cls": label}
                )
    else:
        import pyarrow
        import pyarrow.parquet

        table = pyarrow.Table.from_pylist([_sample(file) for file in files])
        if kind == "lance":
            import lance

            lance.write_dataset(table, folder, max_rows_per_file=count)
            return
        # `datasets` writes pictures in row groups of 100.
        group = 100 if table.nbytes > 10_000 * len(table) else 1000
        for shard in range(SHARDS):
            part = table.slice(shard * count, count)
            pyarrow.parquet.write_table(part, f"{folder}/{shard:02}.parquet", group)


if __name__ == "__main__":
    main()
