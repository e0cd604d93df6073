"""@fold, @blend and @deal, held against their definitions in docs/internals/algorithms.md."""

import json
import os
import re
from collections import Counter
from types import SimpleNamespace

import pytest
from support.data import CHECKOUT, write_tree
from support.editing import numbers, shell

ROWS = 3001
LANGUAGES = ["en", "de", "en", "fr", "en", None, "Zoë"]


@pytest.fixture(scope="module")
def defined():
    page, names = (CHECKOUT / "docs/internals/algorithms.md").read_text(), {}
    exec("\n".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL)), names)
    return SimpleNamespace(**names)


def row(n):
    return {"id": n, "lang": LANGUAGES[n % 7], "patient": n // 9 - 40, "score": n % 50 / 10}


def write_rows(fs, rows, name="rows.jsonl"):
    text = "".join(json.dumps(each) + "\n" for each in rows)
    return write_tree(fs.fresh("rows"), {name: text.encode()}) / name


def pack_ids(fs, ids, name="set.mindrecord"):
    target = fs.fresh("set") / name
    fs.run("pack", write_rows(fs, [{"id": n} for n in ids]), target)
    return target


def members(text):
    parts = (name.partition("+") for name in text.split())
    return [(int(sample), int(copy or 0)) for sample, _, copy in parts]


def listed(mount, steps):
    return members((mount / steps / "lists/samples.list").read_text())


def originals(samples):
    return [(sample, 0) for sample in samples]


def ids_in(mount, steps):
    table = (mount / steps / "@columns=id/tables/data.csv").read_text()
    return [int(line) for line in table.split()[1:]]


@pytest.fixture(scope="module")
def table(module_fs):
    return write_rows(module_fs, map(row, range(ROWS)))


@pytest.fixture(scope="module")
def mount(module_fs, table):
    return module_fs.mount(table)


def test_folds_are_the_documented_ones(mount, defined):
    for steps, wanted in {"3of10": [3], "1..9of10": range(1, 10), "..1of10": [0, 1]}.items():
        found = listed(mount, f"@fold={steps}")
        assert found == originals(n for n in range(ROWS) if defined.fold(n, 10) in wanted)
    assert listed(mount, "@fold=0..1of10") == listed(mount, "@fold=sample.name:0of5")
    for field in ("lang", "patient", "score"):
        keys = [n if row(n)[field] is None else row(n)[field] for n in range(ROWS)]
        wanted = originals(n for n in range(ROWS) if defined.fold(keys[n], 3) == 1)
        assert listed(mount, f"@fold={field}:1of3") == wanted
    assert listed(mount, "@group=patient/@fold=1of3") == listed(mount, "@fold=patient:1of3")


def test_a_fold_by_a_field_is_the_same_in_another_type(fs):
    def held(values):
        rows = write_rows(fs, [{"key": value} for value in values])
        return fs.run("query", rows, "@fold=key:0of2").stdout

    assert (
        held(range(-20, 20)) == held(map(float, range(-20, 20))) == held(map(str, range(-20, 20)))
    )


@pytest.mark.parametrize("in_union", [False, True])
def test_no_commit_moves_a_sample_to_another_fold(fs, in_union):
    first, second = pack_ids(fs, range(300), "v1.mindrecord"), pack_ids(fs, range(1000, 1300))
    fs.run("fork", write_rows(fs, [{"id": n} for n in range(2000, 2300)]), "fork")
    sets = [first, second, fs.dir / "fork"]

    def held():
        mounts = [fs.mount(*sets)] if in_union else [fs.mount(each, options="ro") for each in sets]
        return {n for each in mounts for n in ids_in(each, "@fold=0of4")}

    before = held()
    assert before == {n + start for n in before if n < 300 for start in (0, 1000, 2000)}
    for each in sets:
        fs.run("edit", each, "--drop-steps", "@head=5")
        fs.run("pack", write_rows(fs, [{"id": n} for n in range(5000, 5050)]), each, "--append")
    assert {n for n in held() if n < 5000} == {n for n in before if n % 1000 >= 5}


def test_shards_have_the_same_folds_by_their_folder_and_by_a_shells_star(fs):
    files = {f"part-{n}.jsonl": f'{{"id": {n}}}\n'.encode() * 40 for n in range(3)}
    folder = write_tree(fs.fresh("shards"), files)
    by_star = fs.run("query", *sorted(folder.iterdir()), "@fold=0of3").stdout
    assert by_star == fs.run("query", folder, "@fold=0of3").stdout


def test_an_edit_mount_moves_a_sample_with_its_field(fs, defined):
    mount = fs.mount(pack_ids(fs, range(20)), options="edit")
    held = [n for n in range(20) if defined.fold(n, 2) == 0]
    other = next(n for n in range(20) if n not in held)
    shell(f"echo {held[0]} > samples/{other:08}/id.txt; rm -r samples/{held[1]:08}", mount.path)
    del held[1]
    assert numbers(mount / "@fold=0of2/samples") == held
    assert numbers(mount / "@fold=id:0of2/samples") == sorted([*held, other])


@pytest.mark.parametrize(
    ("terms", "weights"),
    [
        ("", dict.fromkeys(["en", "de", "fr", "Zoë"], 1)),
        (":de=7,en=3", {"de": 7, "en": 3}),
        (":en=0.70,de=.3,fr=0", {"en": 7, "de": 3}),
        (":Zo%C3%AB=101,fr=1,en=13", {"Zoë": 101, "fr": 1, "en": 13}),
    ],
)
def test_blends_are_the_documented_ones(mount, defined, terms, weights):
    for steps in ("@head=700", "@head=700/@mix=3", "@head=30/@even=100"):
        wanted = defined.blended(listed(mount, steps), lambda m: row(m[0])["lang"], weights)
        assert listed(mount, f"{steps}/@blend=lang{terms}") == wanted


def test_a_blend_takes_ranges_and_patterns(mount):
    order = listed(mount, "@blend=score:..0.9=3,0..=1/@head=400")
    assert Counter(row(n)["score"] < 1 for n, _ in order) == {True: 300, False: 100}
    order = listed(mount, "@blend=lang:de=1,*=1/@head=400")
    assert Counter(row(n)["lang"] == "de" for n, _ in order) == {True: 200, False: 200}


def test_a_blend_of_sets_is_the_documented_one(fs, defined):
    ends = [40, 1500, 2100]
    sets = [
        pack_ids(fs, range(40)),
        write_rows(fs, map(row, range(1460))),
        pack_ids(fs, range(600)),
    ]
    mount = fs.mount(*sets)

    def set_of(member):
        return sum(member[0] >= end for end in ends)

    for steps in (".", "@mix=1", "@fold=1..of4/@mix=2/@columns=id", "@shuffle=1"):
        before = listed(mount, steps)
        for terms, weights in (("", {0: 1, 1: 1, 2: 1}), (":2=7,0=3", {2: 7, 0: 3})):
            wanted, view = (
                defined.blended(before, set_of, weights),
                f"{steps}/@blend=sample.set{terms}",
            )
            assert listed(mount, view) == wanted
            assert listed(mount, f"{view}/@deal=96:0of1/@rows={len(wanted)}..") != []
    view = "@mix=1/@blend=sample.set:2=7,0=3"
    blend, names = listed(mount, view), os.listdir(mount / view / "samples")
    assert members(" ".join(names)) == blend
    tried = ["00000003+14", "00000003+15", "00000003+16", "00000100", "00001700+2", "00001700+3"]
    assert [(mount / view / "samples" / name).exists() for name in tried] == [
        name in names for name in tried
    ]
    wanted = defined.dealt(blend, 96, 1, 3, originals(range(2100)), 960)
    assert listed(mount, f"{view}/@rows=960../@deal=96:1of3") == wanted
    assert listed(mount, f"{view}/@shuffle=4") == defined.shuffled(blend, 4)


@pytest.mark.parametrize("before", [".", "@fold=1..of5", "lang=en", "@even=7", "@sort=score"])
def test_deals_are_the_documented_ones(mount, defined, before):
    unmixed = listed(mount, before)
    wanted = defined.dealt(defined.mixed(unmixed, 9), 384, 2, 6, unmixed)
    assert listed(mount, f"{before}/@mix=9/@deal=384:2of6") == wanted
    assert listed(mount, f"{before}/@deal=10:1of2") == defined.dealt(unmixed, 10, 1, 2)


@pytest.mark.parametrize("epoch", ["@mix=1", "@shuffle=1", "@mix=1/@blend=lang"])
def test_a_run_resumes_with_any_number_of_ranks_down_to_its_last_batch(mount, epoch):
    def batches(done, ranks):
        own = 240 // ranks
        views = [f"{epoch}/@rows={done}../@deal=240:{rank}of{ranks}" for rank in range(ranks)]
        hands = [listed(mount, view) for view in views]
        assert len({len(hand) for hand in hands}) == 1
        starts = range(0, len(hands[0]), own)
        return [[member for hand in hands for member in hand[at : at + own]] for at in starts]

    whole, even = batches(0, 4), listed(mount, f"{epoch}/@even=240")
    assert list(map(sorted, whole)) == [sorted(even[at : at + 240]) for at in range(0, 3120, 240)]
    for steps_done, ranks in ((0, 1), (5, 3), (12, 5), (13, 2)):
        assert batches(240 * steps_done, ranks) == whole[steps_done:]


def test_a_deal_of_the_end_of_a_set_takes_nothing_from_its_start(mount):
    assert min(listed(mount, "@rows=2000../@deal=100:0of1")) == (2000, 0)


@pytest.mark.parametrize(
    ("step", "words"),
    [
        ("@fold=5of5", "'5' is not a whole number from 0 to 4"),
        ("@fold=3..2of5", "'2' is not a whole number from 3 to 4"),
        ("@fold=0.1", "write it like @fold=0of10"),
        ("@fold=of5", "name a fold"),
        ("@fold=langs:0of5", "langs"),
        ("@blend=lang:en,de", "give each value a weight"),
        ("@blend=lang:en=70%25,de=30%25", "is no weight"),
        ("@blend=lang:en=-1", "is no weight"),
        ("@blend=lang:en=0", "all the weights are 0"),
        ("@blend=lang:en=0.3333333333333333,de=1", "round it"),
        ("@blend=lang:en=1234567,de=1", "round them"),
        ("@blend=lang:en=1,es=1", "no sample for lang=es"),
        ("@blend=sample.set:0=1,1=1", "no sample for sample.set=1"),
        ("lang!=*/@blend=lang", "no sample of the view has a value of lang"),
        ("@deal=512:0of3", "take 510 or 513"),
        ("@deal=0of8", "write it like @deal=512:0of8"),
        ("@deal=512:8of8", "'8' is not a whole number from 0 to 7"),
    ],
)
def test_a_bad_step_is_refused_with_its_cause(module_fs, table, step, words):
    assert words in module_fs.error("query", table, step, code=None)
