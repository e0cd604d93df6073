"""Documents of word-like text with an id, a language and a score, in three Parquet files.

Run it alone to write them: python -m bench.corpus FOLDER ROWS
"""

import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

FILES = 3
LANGUAGES = {"en": 0.5, "de": 0.2, "fr": 0.15, "es": 0.1, "zh": 0.05}
WORDS = 50_000
COPIES = 0.02  # The share of documents whose text another one has too.


def _words(random: np.random.Generator) -> pa.Array:
    """Each ends with a space, or one in twelve with a full stop and a space or a new line."""
    letters = np.frombuffer(b"eeeetttaaaoooiiinnnsshhrrddllccumwfgypbvk", np.uint8)
    spellings = random.choice(letters, (WORDS, 9))
    ends = [" "] * 33 + [". ", ". ", ".\n"]
    return pa.array(
        spelling[: 2 + number % 8].tobytes().decode() + ends[number * 7 % len(ends)]
        for number, spelling in enumerate(spellings)
    )


def _texts(random: np.random.Generator, words: pa.Array, rows: int) -> pa.Array:
    """About 700 bytes each. A word's frequency falls with its rank, as in real text."""
    ends = np.cumsum(random.integers(20, 205, rows))
    ranks = np.exp(random.random(ends[-1], np.float32) * np.float32(np.log(WORDS)))
    # The words that Arrow takes lie end to end, so a document is a range of their bytes.
    _, offsets, text = words.take(ranks.astype(np.int32) - 1).buffers()
    starts = np.frombuffer(offsets, np.int32)[np.concatenate([[0], ends])]
    texts = pa.StringArray.from_buffers(rows, pa.py_buffer(starts), text)
    is_copy = random.random(rows) < COPIES
    return texts.take(np.where(is_copy, random.integers(0, rows, rows), np.arange(rows)))


def documents(rows: int, first: int = 0) -> pa.Table:
    """The same arguments give the same documents. `first` is the first id."""
    words, random = _words(np.random.default_rng(0)), np.random.default_rng([1, first])
    languages = random.choice(len(LANGUAGES), rows, p=list(LANGUAGES.values()))
    return pa.table(
        {
            "id": np.arange(first, first + rows),
            "lang": pa.array(list(LANGUAGES)).take(languages),
            "score": random.random(rows),
            "text": _texts(random, words, rows),
        }
    )


def write(folder: Path, rows: int) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for number in range(FILES):
        first, end = (rows * each // FILES for each in (number, number + 1))
        path = folder / f"part-{number:05}.parquet"
        pq.write_table(documents(end - first, first), path, compression="zstd")


if __name__ == "__main__":
    write(Path(sys.argv[1]), int(sys.argv[2]))
