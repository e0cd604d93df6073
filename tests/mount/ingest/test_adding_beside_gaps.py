"""Adding files to a fork in which stored samples lack some values."""

from support.data import png, write_tree


def fork_of(fs, files, *flags):
    fork = fs.fresh("fork") / "set.shardfs"
    fs.run("fork", fs.pack(files, *flags), fork)
    return fork


def add(fs, fork, files, *flags, code=0):
    return fs.json("pack", write_tree(fs.fresh("more"), files), fork, "--append", *flags, code=code)


def test_metadata_may_repeat_a_stored_sample_that_lacks_a_value(fs):
    fork = fork_of(fs, {"a.png": png(1), "b.png": png(2)})
    notes = write_tree(fs.fresh("table"), {"t.csv": "file_name,note\na.png,good\n"}) / "t.csv"
    fs.run("edit", fork, "--update", notes, "--add-columns")
    rows = "file_name,note\na.png,good\nb.png,{}\n{},new\n"
    report = add(fs, fork, {"c.png": png(3), "metadata.csv": rows.format("", "c.png")})
    assert (report["added"], report["rejected"]) == (1, [])
    report = add(
        fs, fork, {"d.png": png(4), "metadata.csv": rows.format("bad", "d.png")}, code=None
    )
    assert "it gives 'b.png' another note" in report["rejected"][0]["reason"]


def test_stored_samples_without_a_name_tell_the_usual_kind_by_their_bytes(fs):
    fork = fork_of(fs, {"a.png": png(1)})
    add(fs, fork, {f"@samples/{n}/data.png": png(n) for n in range(2, 10)})
    report = add(fs, fork, {"b.wav": b"RIFF"}, code=None)
    assert "it is no image file" in report["rejected"][0]["reason"]


def test_annotations_of_a_stored_image_without_boxes_are_named(fs):
    def yolo(name):
        return {f"images/{name}.png": png(1), f"labels/{name}.txt": "0 .5 .5 1 1\n"}

    config = {"data.yaml": "names: [cat]\n"}
    fork = fork_of(fs, yolo("a") | config, "--layout", "yolo")
    add(fs, fork, {"@samples/x/data.png": png(1), "@samples/x/file_name.txt": "images/x.png"})
    more = {"labels/x.txt": "0 .5 .5 1 1\n", "train.txt": "images/x.png\nimages/b.png\n"}
    report = add(fs, fork, yolo("b") | config | more, "--layout", "yolo", code=None)
    reasons = {each["file"]: each["reason"] for each in report["rejected"]}
    assert report["added"] == 1
    assert "the set has images/x.png as sample 00000001, with other" in reasons["labels/x.txt"]
