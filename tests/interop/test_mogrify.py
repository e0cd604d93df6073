"""ImageMagick edits images where a mount shows them."""

import struct

import pytest
from support.editing import counts, shell


@pytest.mark.tools("mogrify")
def test_mogrify_changes_values_and_nothing_else(fs, photos):
    mount = fs.mount(photos, options="edit")
    images = "files/cat/*.png folders/data/label/1/00000004.png samples/00000005/data.png"
    shell(f"mogrify -resize 50% {images}", mount.path)
    assert counts(mount.unmount()) == (0, 0, 6)
    widths = [struct.unpack(">I", data[16:20])[0] for data in fs.files(photos).values()]
    assert widths == [4] * 6 + [8] * 6
