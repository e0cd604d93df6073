"""Sets and settings as Python has them, turned into what the commands take."""

import os
from collections.abc import Iterable, Iterator, Mapping

from shardfs._native import setting_argument

Location = str | os.PathLike[str]
Sets = Location | Iterable[Location]
Setting = Location | bool | float | Iterable[Location] | None


def locations(sets: Sets) -> list[bytes]:
    if isinstance(sets, str | bytes | os.PathLike):
        return [os.fsencode(sets)]
    return [os.fsencode(each) for each in sets]


def setting_texts(settings: Mapping[str, Setting]) -> Iterator[tuple[str, bytes]]:
    """Each key with each of its values. That of a flag is empty."""
    for key, value in settings.items():
        if value is None:
            continue
        if not isinstance(value, bool):
            is_number = not isinstance(value, str | bytes | os.PathLike | Iterable)
            texts = [str(value).encode()] if is_number else locations(value)  # type: ignore[arg-type]
            if setting_argument(key) == "A:B":
                texts = [b":".join(texts)]
            yield from ((key, text) for text in texts)
        elif setting_argument(key) != "":
            yield key, b"yes" if value else b"no"
        elif value:
            yield key, b""
