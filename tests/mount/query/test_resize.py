"""@resize, held against Pillow."""

import io
import json
import os

import numpy as np
import pytest
from PIL import Image, ImageOps
from support.data import read_tree, write_tree
from support.formats import write_tar
from support.layouts import coco
from support.mount import read_samples
from support.pictures import IMAGE_KINDS, encode, picture
from support.servers_site import NAME, site_of

SIZE = (403, 271)
NEAREST, BILINEAR = Image.Resampling.NEAREST, Image.Resampling.BILINEAR


def opened(content):
    return Image.open(io.BytesIO(content))


def saved(image, kind="PNG", **options):
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()


def by_pillow(content, side, sampling=BILINEAR):
    image = ImageOps.exif_transpose(opened(content))
    return image.resize([length * side // min(image.size) for length in image.size], sampling)


def difference(ours, theirs, mode="RGB"):
    """The mean, in levels of 255."""
    assert ours.size == theirs.size
    return np.abs(np.asarray(ours.convert(mode), float) - np.asarray(theirs.convert(mode))).mean()


def turned(orientation):
    exif = Image.Exif()
    exif[0x112] = orientation
    return exif.tobytes()


def mask(seed, values=5):
    cells = np.random.default_rng(seed).integers(0, values, (20, 30), np.uint8)
    return Image.fromarray(cells).resize(SIZE, NEAREST)


def photographs(count, size=SIZE):
    return {f"{n % 2}/{n:03}.jpg": encode(picture(n, size), "jpg") for n in range(count)}


def kept_files(fs):
    return sorted(fs.cache.glob("shardfs/fields/pictures*"))


def shrunk(fs, files, step):
    return read_tree(fs.mount(fs.pack(files, "--only=*"), options="ro") / step / "files")


@pytest.mark.parametrize("side", [30, 100, 256])
def test_each_kind_keeps_its_format_and_agrees_with_pillow(fs, side):
    files = {f"a.{kind}": encode(picture(1, SIZE), kind) for kind in IMAGE_KINDS if kind != "gif"}
    files["grey.bmp"] = saved(picture(1, SIZE).convert("L"), "BMP")
    files["grey.tif"] = saved(picture(1, SIZE).convert("L"), "TIFF")
    found = shrunk(fs, files, f"@resize={side}")
    assert found.keys() == files.keys()
    for name, content in files.items():
        ours, source = opened(found[name]), opened(content)
        assert (ours.format, ours.mode) == (source.format, source.mode.replace("CMYK", "RGB")), name
        is_lossy = name.endswith(("jpg", "a.webp"))
        most = 0.6 if not is_lossy else 2 if side > 100 else 8
        assert difference(ours, by_pillow(content, side)) < most, name


@pytest.mark.parametrize("side", [1, 33, 75, 200])
def test_jpeg_of_any_subsampling_and_size(fs, side):
    files = {
        f"{kind}-{width}.jpg": encode(picture(kind, (width, height)), "jpg", subsampling=kind)
        for kind in range(3)
        for width, height in (SIZE, (256, 256), (217, 601))
    }
    for name, content in shrunk(fs, files, f"@resize={side}").items():
        # Pillow's own JPEG of that size has lost as much.
        wanted = opened(saved(by_pillow(files[name], side), "JPEG", quality=90))
        assert difference(opened(content), wanted) < (2 if side > 100 else 4 if side > 1 else 20)


@pytest.mark.parametrize("side", [100, 1000])
def test_pictures_come_upright(fs, side):
    files = {
        f"{n}.{kind}": encode(picture(n, SIZE), kind, exif=turned(n))
        for n in range(1, 9)
        for kind in ("jpg", "png")
    }
    for name, content in shrunk(fs, files, f"@resize={side}").items():
        assert opened(content).getexif().get(0x112, 1) == 1
        assert difference(opened(content), by_pillow(files[name], min(side, SIZE[1]))) < 3, name


def test_small_pictures_and_other_files_stay_as_they_are(fs):
    files = {"a.jpg": encode(picture(1), "jpg"), "b.gif": encode(picture(1), "gif")}
    files |= {"c.txt": b"text", "d.bin": b""}
    assert shrunk(fs, files, "@resize=64") == files


def test_hidden_colours_do_not_bleed(fs):
    image = picture(1, SIZE).convert("RGBA")
    image.putalpha(mask(1, 2).point(lambda value: 255 * value))
    (found,) = shrunk(fs, {"a.png": saved(image)}, "@resize=100").values()
    assert difference(opened(found), by_pillow(saved(image), 100), "RGBa") < 0.6


def test_masks_keep_their_values(fs):
    indexed = mask(1, 200).convert("P")
    indexed.putpalette(list(np.random.default_rng(1).integers(0, 256, 768)))
    files = {
        "indexed.png": saved(indexed, transparency=3),
        "indexed.bmp": saved(indexed, "BMP"),
        "bits.png": saved(mask(2, 2).point(lambda value: 255 * value).convert("1")),
        "grey.png": saved(mask(3)),
        "wide.png": saved(Image.fromarray(np.asarray(mask(4), np.uint16) * 1001)),
        "colours.png": saved(Image.merge("RGB", [mask(seed, 3) for seed in range(3)])),
    }
    for name, content in shrunk(fs, files, "@resize=100").items():
        ours, theirs = opened(content), by_pillow(files[name], 100, NEAREST)
        assert (ours.mode, ours.getpalette()) == (theirs.mode, theirs.getpalette()), name
        assert ours.info.get("transparency") == theirs.info.get("transparency")
        assert np.array_equal(ours, theirs), name


def test_a_second_column_is_taken_for_masks_and_can_be_named(fs):
    members = {"0.jpg": encode(picture(1, SIZE), "jpg"), "0.png": saved(mask(1, 200))}
    mount = fs.mount(write_tar(fs.fresh("set") / "a.tar", members))
    wanted = by_pillow(members["0.png"], 100, NEAREST)
    (both,) = read_samples(mount / "@resize=100")
    assert np.array_equal(opened(both["png"]), wanted)
    assert difference(opened(both["jpg"]), by_pillow(members["0.jpg"], 100)) < 3
    (one,) = read_samples(mount / "@resize=png:100:nearest")
    assert (one["jpg"], one["png"]) == (members["0.jpg"], both["png"])
    (smooth,) = read_samples(mount / "@resize=png:100")
    assert difference(opened(smooth["png"]), by_pillow(members["0.png"], 100)) < 0.6


def fixed_pictures():
    """Pillow reads these, and shardfs cannot write their kinds."""
    first, second = picture(1, SIZE), picture(2, SIZE)
    frames = {"save_all": True, "append_images": [second]}
    return {
        "gif": saved(first, "GIF"),
        "moving.png": saved(first, "PNG", **frames),
        "moving.webp": saved(first, "WEBP", **frames),
        "pages.tif": saved(first, "TIFF", **frames),
        "deep.tif": saved(Image.new("I;16", SIZE, 999), "TIFF"),
        "float.tif": saved(Image.new("F", SIZE, 0.5), "TIFF"),
        "alpha.tif": saved(first.convert("RGBA"), "TIFF"),
        "deep.pgm": b"P5\n%d %d\n65535\n" % SIZE + bytes(2 * SIZE[0] * SIZE[1]),
    }


def test_a_picture_that_cannot_be_made_stays_as_it_is(fs):
    whole = encode(picture(1, SIZE), "jpg")
    avif = b"\0\0\0\x1cftypavif\0\0\0\0avifmif1miaf" + bytes(99)
    others = [whole[:-900], avif, *fixed_pictures().values()]
    members = {f"{n:02}.img": content for n, content in enumerate([whole, *others])}
    mount = fs.mount(path := write_tar(fs.fresh("set") / "a.tar", members))
    first, *rest = (sample["img"] for sample in read_samples(mount / "@resize=100"))
    assert min(opened(first).size) == 100 and rest == others
    assert mount.log.count("@resize leaves sample") == 1
    done = fs.run("copy", path, "out", "--to=webdataset", "--steps=@resize=100")
    assert "@resize leaves sample" in done.stderr
    assert [sample["img"] for sample in fs.samples(fs.dir / "out")] == [first, *others]


def test_flaws_that_pillow_overlooks_do_not_stop_a_resize(fs):
    jpeg, png = encode(picture(1, SIZE), "jpg"), saved(picture(1, SIZE))
    files = {
        "lost_pixels.jpg": jpeg[:-900] + jpeg[-2:],
        "no_end.png": png[:-12],
        "padded.bmp": saved(picture(1, SIZE).convert("RGBA"), "BMP"),
        "wrong_checksum.png": png[:-16] + bytes(4) + png[-12:],
    }
    small = read_tree(fs.mount(write_tree(fs.fresh("set"), files)) / "@resize=100/files")
    for name, content in files.items():
        assert difference(opened(small[name]), by_pillow(content, 100)) < 4, name


def test_the_masks_of_a_fixed_picture_stay_with_it(fs):
    photo, gif = encode(picture(1, SIZE), "jpg"), fixed_pictures()["gif"]
    members = {"0.jpg": photo, "0.mask": gif, "1.jpg": photo, "1.mask": saved(mask(1))}
    mount = fs.mount(write_tar(fs.fresh("set") / "a.tar", members))
    assert min(opened(read_samples(mount / "@resize=jpg:100")[0]["jpg"]).size) == 100
    fixed, plain = read_samples(mount / "@resize=100")
    assert (fixed["jpg"], fixed["mask"]) == (photo, gif)
    assert opened(plain["jpg"]).size == opened(plain["mask"]).size == (148, 100)


def test_the_boxes_of_a_fixed_picture_stay_with_it(fs):
    files = {f"a.{name}": content for name, content in fixed_pictures().items()}
    files = {name: content for name, content in files.items() if not name.endswith(".tif")}
    files["z.jpg"] = encode(picture(1, SIZE), "jpg")[:-900]
    document = json.loads(coco({name: [(1, [40, 20, 200, 100])] for name in files}))
    for image in document["images"]:
        image["width"], image["height"] = SIZE
    mount = fs.mount(fs.pack(files | {"instances.json": json.dumps(document)}))
    samples = read_samples(mount / "@resize=100/file_name=a.*")
    assert len(samples) == 4
    for sample in samples:
        assert opened(sample["data"]).size == (sample["width"], sample["height"]) == SIZE
        assert sample["boxes"].tolist() == [[40, 20, 240, 120]]
    # The boxes of a broken picture have followed its header, and would not fit its bytes.
    with pytest.raises(OSError):
        (mount / "@resize=100/files/z.jpg").read_bytes()
    assert "column data cannot be resized: the JPEG is cut off" in mount.log


def test_boxes_and_sizes_follow(fs):
    entry = {
        "category_id": 7,
        "bbox": [40, 20, 200, 100],
        "segmentation": [[40, 20, 240, 20, 40, 120]],
    }
    files = {"a.jpg": encode(picture(1, (400, 200)), "jpg"), "b.jpg": encode(picture(2), "jpg")}
    files["instances.json"] = coco({"a.jpg": [entry], "b.jpg": [(1, [1, 2, 3, 4])]}).encode()
    mount = fs.mount(fs.pack(files))
    large, small = read_samples(mount / "@resize=100")
    assert opened(large["data"]).size == (large["width"], large["height"]) == (200, 100)
    assert large["boxes"].tolist() == [[20, 10, 120, 60]]
    assert small["boxes"].tolist() == [[1, 2, 4, 6]] and small["data"] == files["b.jpg"]
    top = json.loads((mount / "@resize=100/as/coco/annotations/instances_train.json").read_text())
    assert top["annotations"][0]["segmentation"] == [[20, 10, 120, 10, 20, 60]]
    assert os.listdir(mount / "@resize=100/width=200/data.width=200/samples") == ["00000000"]
    labels = "as/yolo/labels/train/a.txt"
    assert (mount / "@resize=100" / labels).read_text() == (mount / labels).read_text()


def test_positions_that_cannot_follow_are_refused(fs):
    files = {
        "a.jpg": encode(picture(1, SIZE), "jpg"),
        "metadata.csv": b"file_name,xmin\na.jpg,70\n",
    }
    path = fs.pack(files)
    assert "column xmin seems to hold positions" in fs.error("query", path, "@resize=100")
    assert fs.run("query", path, "@columns=data/@resize=100").stdout == "00000000\n"


@pytest.mark.parametrize(
    ("text", "is_refused"),
    [('{"bbox": [1, 2, 3, 4]}', True), ("<a><bndbox>", True), ('{"caption": "a box"}', False)],
)
def test_positions_in_a_text_are_refused(fs, text, is_refused):
    members = {"0.jpg": encode(picture(1, SIZE), "jpg"), "0.json": text}
    path = write_tar(fs.fresh("set") / "a.tar", members)
    result = fs.run("query", path, "@resize=100", code=int(is_refused))
    assert ("column json seems to hold positions" in result.stderr) == is_refused


def test_positions_after_a_text_without_any_are_refused(fs):
    texts = ["", "none", '{"bbox": [1, 2, 3, 4]}']
    members = {}
    for n, text in enumerate(texts):
        members |= {f"{n}.jpg": encode(picture(n), "jpg"), f"{n}.txt": text}
    path = write_tar(fs.fresh("set") / "a.tar", members)
    assert "column txt seems to hold positions" in fs.error("query", path, "@resize=32")


@pytest.mark.parametrize(
    ("step", "cause"),
    [
        ("@resize=0", "from 1 to 65535"),
        ("@resize=256:nearest", "write it like"),
        ("@resize=data:256:cubic", "write it like"),
        ("@resize=label:256", "columns of bytes"),
        ("@columns=label/@resize=data:256", "left out"),
    ],
)
def test_malformed_steps(fs, photos, step, cause):
    assert cause in fs.error("query", photos, step)


def test_listing_makes_nothing_and_a_later_mount_fetches_nothing(fs):
    files = photographs(12, (1200, 900))
    with site_of(fs, fs.pack(files, "--compact", name=NAME).parent) as site:
        with fs.mount(site.set, options="disk_cache_dir=" + str(fs.fresh("blocks"))) as mount:
            view = mount / "@resize=64"
            for folder in ("columns/data", "samples/00000003", "files/0", "as/imagefolder/train/1"):
                assert os.listdir(view / folder)
            paths = (view / "lists/data.list").read_text().split()
            assert paths[0] == str(view / "columns/data/00000000.jpg")
            assert kept_files(fs) == []
            first = read_tree(view / "files")
        with fs.mount(site.set, options="disk_cache_dir=" + str(fs.fresh("blocks"))) as mount:
            os.listdir(mount / "files/0")
            site.reset()
            assert read_tree(mount / "@resize=64/files") == first
            assert site.data_sent < sum(map(len, files.values())) / 4


def test_a_damaged_cache_is_made_again_and_prune_empties_it(fs):
    path = fs.pack(photographs(4))
    with fs.mount(path) as mount:
        first = read_tree(mount / "@resize=64/files")
    (kept,) = kept_files(fs)
    kept.write_bytes(kept.read_bytes()[:-3000] + bytes(2000))
    with fs.mount(path) as mount:
        assert read_tree(mount / "@resize=64/files") == first
    fs.run("prune", fs.pack(photographs(2)))
    assert kept_files(fs) == [kept]
    fs.run("prune", path)
    assert kept_files(fs) == []


def test_nothing_plain_is_kept_of_an_encrypted_set(fs):
    (key := fs.dir / "key").write_text("0123456789abcdef")
    key.chmod(0o600)
    with fs.mount(
        fs.pack(photographs(4), "--new-key-file", key), options=f"key_file={key}"
    ) as mount:
        assert len(read_tree(mount / "@resize=64/files")) == 4
        (kept,) = kept_files(fs)
        assert b"JFIF" not in kept.read_bytes()


def test_it_follows_pending_edits_and_commits(fs):
    other = encode(picture(99, (200, 300)), "jpg")
    mount = fs.mount(fs.pack(photographs(4)), options="edit")
    small = mount / "@resize=64/columns/data"
    before = (small / "00000001.jpg").read_bytes()
    (mount / "columns/data/00000001.jpg").write_bytes(other)
    (mount / "files/1/003.jpg").unlink()
    for _ in range(2):
        assert len(os.listdir(small)) == 3
        assert opened((small / "00000001.jpg").read_bytes()).size == (64, 96)
        with pytest.raises(OSError):
            (small / "00000001.jpg").write_bytes(other)
        mount.commit()
    assert (mount / "@commit=1/@resize=64/columns/data/00000001.jpg").read_bytes() == before


@pytest.mark.parametrize("to", ["mindrecord", "webdataset", "tfrecord", "files"])
def test_copy_stores_what_a_mount_shows(fs, to):
    folder = write_tree(fs.fresh("source"), photographs(20))
    fs.run("copy", folder, "out", "--to", to, "--steps", "@shuffle=1/@resize=64")
    found = read_tree(fs.dir / "out") if to == "files" else fs.files("out")
    assert found == read_tree(fs.mount(folder) / "@resize=64/files")
