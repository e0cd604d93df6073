"""The gallery as a user has it: in a browser, from file:// and through `python3 -m http.server`."""

import contextlib
import io
import json
import re
import shutil
import wave

import pytest
from PIL import Image
from selenium.webdriver import ActionChains, Keys
from support.browser import Browser, PlainWebServer
from support.data import image_files, png, sample_files, sample_names
from support.formats import write_tar
from support.layouts import coco
from support.pictures import encode, picture

RUN = "window.ran=1"
HOSTILE = [
    f"<img src=x onerror={RUN}>",
    f"</script><script>{RUN}</script>",
    f'"}});{RUN};({{"',
    f"javascript:{RUN}",
    "=1+1,@SUM(A1);-2\t+3|x",
    "../../a..b,*%41?#\\ é\u2028",
    "__proto__",
]
SVG = (
    f'<svg xmlns="http://www.w3.org/2000/svg" width="9" height="9" onload="{RUN}">'
    f'<script>{RUN}</script><rect width="9" height="9"/></svg>'
)
HTML = f"<!doctype html><html><script>{RUN}</script></html>"


@pytest.fixture(scope="module")
def chromium(tmp_path_factory):
    with Browser(tmp_path_factory.mktemp("chromium")) as started:
        yield started


@pytest.fixture
def browser(fs, chromium):
    yield chromium
    errors = chromium.script_errors()
    chromium.get("about:blank")
    assert errors == []


@pytest.fixture(params=["file", "http"])
def site(request, fs):
    """Gives the URL of a mount."""
    with contextlib.ExitStack() as servers:

        def url_of(mount):
            if request.param == "file":
                return mount.path.as_uri()
            return servers.enter_context(PlainWebServer(fs.fresh("server"), mount.path)).url

        yield url_of


def listed(browser):
    browser.until("document.querySelector('#samples [data-name]')")
    return browser.each("#samples [data-name]", "dataset.name")


def visit(browser, view):
    browser.get(f"{view}/gallery/index.html")
    return listed(browser)


def follow(browser, link):
    before = browser.current_url
    link.click()
    browser.until(f"location.href !== {json.dumps(before)}")
    return listed(browser)


def mark(browser, number):
    browser.one(f"[data-name='{number:08}'] .mark").click()


def viewer_values(browser):
    browser.one("#viewer[open] dd a[title]")  # The links come with the whole values.
    return dict(zip(browser.each("#viewer dt"), browser.each("#viewer dd"), strict=True))


def test_pictures_load_and_keys_and_links_lead_on(fs, browser, site):
    url = site(fs.mount(fs.pack(image_files(each=50)), options="ro"))
    assert visit(browser, url) == sample_names(range(120))
    browser.until("document.querySelector('.tile img').naturalWidth === 8")
    assert browser.each(".tile .chip")[49:51] == ["cat", "dog"]

    browser.one("[data-name='00000119'] .stage").click()
    assert viewer_values(browser)["file_name"] == "eel/019.png"
    browser.press(Keys.ARROW_RIGHT)
    browser.until("document.querySelector('#viewer dl').textContent.includes('eel/020.png')")
    browser.until("document.querySelector('#viewer img').naturalWidth === 8")
    browser.press(Keys.ESCAPE)
    browser.until("location.hash === '#page=2'")
    assert listed(browser) == sample_names(range(120, 150))

    dogs = follow(browser, browser.one("[data-field=class_name] a[title=dog]"))
    assert dogs == sample_names(range(50, 100))
    browser.one("#step").send_keys("@head=2/@nonsense", Keys.ENTER)
    browser.until("document.querySelector('#notice').textContent.includes('no view')")
    browser.one("#step").send_keys(Keys.BACKSPACE * len("nonsense"), "even=3", Keys.ENTER)
    browser.until("document.title.endsWith('@even=3')")
    assert listed(browser) == ["00000050", "00000051", "00000050+1"]
    browser.until("document.querySelectorAll('.frame.loaded').length === 3")
    assert len(follow(browser, browser.one("#trail a"))) == 120


def test_saved_marks_drop_and_relabel_through_edit(fs, browser, site):
    path = fs.pack(image_files(each=50))
    url = site(fs.mount(path, options="ro"))
    visit(browser, url)
    mark(browser, 1)
    last = browser.one("[data-name='00000004'] .mark")
    ActionChains(browser).key_down(Keys.SHIFT).click(last).key_up(Keys.SHIFT).perform()
    mark(browser, 2)
    browser.get(f"{url}/gallery/index.html#at=131")
    browser.one("#viewer[open]")
    browser.press("x")

    visit(browser, f"{url}/label=1")
    browser.one("#brush-relabel").click()
    names = {50: "cat", 51: HOSTILE[4].replace("\t", ""), 52: ' "NA" \\ é ', 53: "007"}
    for number, name in names.items():
        browser.one("#relabel-value").clear()
        browser.one("#relabel-value").send_keys(name)
        mark(browser, number)
    drops = browser.save("#save-list", "drop.list", fs.dir)
    table = browser.save("#save-table", "relabel.jsonl", fs.dir)
    lines = [line.split(":commit1/samples/") for line in drops.read_text().split()]
    assert [name for _, name in lines] == sample_names([1, 3, 4, 130])
    assert all(origin.startswith(f"marked:{path}~") for origin, _ in lines)
    assert not re.search(r"[=+@;|]", table.read_text())

    command = browser.one("#command").text.split()
    report = fs.json(*command[1:])
    assert (report["dropped"], report["changed"]) == (4, 4)
    after = {sample["file_name"]: sample for sample in fs.samples(path)}
    gone = {"cat/001.png", "cat/003.png", "cat/004.png", "eel/030.png"}
    assert set(image_files(each=50)) - set(after) == gone
    assert [after[f"dog/{n - 50:03}.png"]["class_name"] for n in names] == list(names.values())
    assert after["dog/000.png"]["label"] == 0


def test_hostile_values_stay_text_and_stored_pages_never_run(fs, browser, site):
    contents = [SVG.encode(), HTML.encode(), *(png(i) for i in range(len(HOSTILE) - 2))]
    types = {"gallery": "bytes", "class_name": "string", "__proto__": "string"}
    rows = [
        {"gallery": content, "class_name": text, "__proto__": HTML}
        for content, text in zip(contents, HOSTILE, strict=True)
    ]
    schema = {"columns": {name: {"type": kind} for name, kind in types.items()}}
    packed = fs.pack(sample_files(rows, schema))
    path = packed.rename(packed.with_name("<b onclick=x>.mindrecord"))
    url = site(fs.mount(path, options="ro"))

    def nothing_ran():
        return browser.execute_script("return window.ran === undefined")

    visit(browser, url)
    assert browser.each(".tile .chip") == HOSTILE
    assert browser.each("#trail strong") == [path.name]
    browser.one("[data-name='00000000'] canvas")
    assert not [source for source in browser.each("img", "src") if ".svg" in source]
    browser.one("[data-field=class_name] a.bar")
    links = dict(zip(browser.each("a.bar", "title"), browser.each("a.bar", "href"), strict=True))
    browser.one("#as-table").click()
    assert browser.each("td:last-child") == [HTML] * len(HOSTILE) and nothing_ran()
    for number, text in enumerate(HOSTILE):
        browser.get(links[text])
        assert listed(browser) == sample_names([number]) and nothing_ran()

    for place, content in enumerate([SVG, HTML], 1):
        browser.get(f"{url}/gallery/index.html#at={place}")
        assert viewer_values(browser)["__proto__"] == HTML and nothing_ran()
        (file,) = browser.each("#viewer a[target]", "href")
        browser.get(file)
        assert browser.one("pre").text == content and nothing_ran()


def test_boxes_lie_on_their_objects_also_in_turned_pictures(fs, browser):
    files = {}
    for name, orientation in {"a.jpg": 1, "b.jpg": 6, "c.jpg": 6}.items():
        exif, files[name] = Image.Exif(), io.BytesIO()
        exif[0x112] = orientation
        Image.new("RGB", (200, 100)).save(files[name], "JPEG", exif=exif)
    files = {name: file.getvalue() for name, file in files.items()} | {"d.png": png(0)}
    objects = {name: [(7, [20, 10, 40, 30])] for name in files} | {"d.png": []}
    described = json.loads(coco(objects, categories=[(7, HOSTILE[0])]))
    described["images"][2] |= {"width": 200, "height": 100}  # Its box is on the unturned pixels.
    path = fs.pack(files | {"instances.json": json.dumps(described)}, "--layout", "coco")
    visit(browser, fs.mount(path, options="ro").path.as_uri())
    browser.until("document.querySelectorAll('.frame.loaded').length === 4")
    assert browser.each(".box") == [HOSTILE[0]] * 3
    sides = [browser.each(".box", f"style.{side}") for side in ("left", "top", "width", "height")]
    assert [" ".join(box) for box in zip(*sides, strict=True)] == [
        "10% 10% 20% 30%",
        "20% 5% 40% 15%",
        "60% 10% 30% 20%",
    ]


@pytest.mark.parametrize(
    ("mode", "kind"), [("L", "png"), ("P", "png"), ("I;16", "png"), ("L", "tiff")]
)
def test_masks_lie_in_colour_over_their_image(fs, browser, mode, kind):
    mask, file = Image.new(mode, (90, 60)), io.BytesIO()
    if mode == "P":
        mask.putpalette([level for level in range(256) for _ in range(3)])
    for index in (1, 2):
        mask.paste(Image.new(mode, (30, 60), index), (30 * index, 0))
    mask.save(file, kind)
    files = {"images/a.png": encode(Image.new("RGB", (90, 60), (100, 100, 100)))}
    files |= {f"masks/a.{kind}": file.getvalue(), "other/a.png": encode(picture(0))}
    visit(browser, fs.mount(fs.pack(files, "--pair=folder"), options="ro").path.as_uri())
    browser.until(
        "[...document.querySelectorAll('.frame.loaded img')].filter(x => x.complete).length > 3"
    )
    assert browser.each("img.mask", "alt") == ["masks of 00000000"]
    seen = Image.open(io.BytesIO(browser.one("img.mask").screenshot_as_png)).convert("RGB")
    plain, first, second = (
        seen.getpixel((seen.width * n // 6, seen.height // 2)) for n in (1, 3, 5)
    )
    assert plain == (100, 100, 100)
    assert first[0] > 150 > first[2] and second[2] > 150 > second[0]


def test_audio_plays_beside_its_text_and_gaps_are_named(fs, browser, site):
    sound = io.BytesIO()
    with wave.open(sound, "wb") as writer:
        writer.setparams((1, 2, 8000, 0, "NONE", ""))
        writer.writeframes(bytes(8000))
    members = {
        "a.wav": sound.getvalue(),
        "a.txt": "spoken words",
        "b.png": png(0)[:20],
        "c.cls": "1",
    }
    visit(browser, site(fs.mount(write_tar(fs.dir / "clips.tar", members))))
    assert browser.each("figcaption p") == ["spoken words"]
    browser.until("document.querySelector('.placeholder.bad')")
    assert browser.each(".placeholder") == ["pngcannot be shown", "no picture"]
    browser.one("#as-grid").click()  # A page may play only after a gesture.
    browser.execute_script("document.querySelector('audio').play()")
    assert browser.until("document.querySelector('audio').duration") == 0.5


def test_numbers_get_a_table_and_a_histogram_that_links_to_its_rows(fs, browser):
    source = fs.dir / "rows.csv"
    source.write_text("price,city\n" + "".join(f"{i / 4},town {i % 3}\n" for i in range(240)))
    fs.run("pack", source, "rows.mindrecord")
    url = fs.mount("rows.mindrecord", options="ro").path.as_uri()
    visit(browser, url)
    assert browser.each("tbody tr:nth-child(2) td") == ["0.25", "town 1"]
    second = browser.one("[data-field=price] .histogram a:nth-child(2)")
    assert second.get_attribute("title") == "2.5 to 4.75: 10 samples"
    assert follow(browser, second) == sample_names(range(10, 20))
    falling = browser.one("[data-field=price] .sorts a:last-child")
    assert follow(browser, falling) == sample_names(range(19, 9, -1))
    browser.get(f"{url}/price=1000/gallery/index.html")
    browser.until("document.querySelector('#samples').textContent.includes('No samples')")


def test_the_questions_find_copies_and_tiny_and_broken_pictures(fs, browser):
    pictures = [png(0, 32), png(1, 32), png(0, 32), png(2, 4), png(3, 32)[:200]]
    path = fs.pack({f"cat/{i}.png": content for i, content in enumerate(pictures)})
    url = fs.mount(path, options="ro").path.as_uri()
    answers = {"Duplicates": [0, 2], "Look-alikes": [0, 2], "Broken": [4]}
    for question, numbers in (answers | {"Tiny first": [3, 0, 1, 2, 4]}).items():
        visit(browser, url)
        link = browser.find_element("link text", question)
        assert follow(browser, link) == sample_names(numbers), question
    assert browser.each(".tile .key")[:2] == ["width 4", "width 32"]


def test_a_large_set_is_counted_only_when_asked(fs, browser):
    source = fs.dir / "rows.csv"
    source.write_text("label\n" + "0\n1\n" * 100_001)
    fs.run("pack", source, "rows.mindrecord")
    visit(browser, f"{fs.mount('rows.mindrecord', options='ro').path.as_uri()}/@head=3")
    assert browser.each("details", "textContent") == ["label"]
    browser.one("summary").click()
    browser.one(".bar")
    assert browser.each(".bar b") == ["2", "1"]


def test_a_reload_shows_pending_edits(fs, browser, site, photos):
    mount = fs.mount(photos, options="edit")
    url = site(mount)
    visit(browser, url)
    browser.until("document.querySelectorAll('.frame.loaded').length === 12")
    shutil.rmtree(mount / "samples/00000000")
    (mount / "samples/00000001/data.png").write_bytes(png(0, side=5))
    assert visit(browser, url) == sample_names(range(1, 12))
    assert browser.until("document.querySelector('.tile img').naturalWidth") == 5
    assert "pending edits" in browser.one("#notice").text


def test_nothing_sticks_out_of_a_narrow_screen(fs, browser):
    path = fs.pack(image_files(classes=["a" * 200, "b"]))
    size = {"width": 360, "height": 700, "deviceScaleFactor": 1, "mobile": False}
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", size)
    try:
        visit(browser, f"{fs.mount(path, options='ro').path.as_uri()}/class_name={'a' * 200}")
        for button in "#mark-page", "#brush-relabel", "#as-table", "#show-side":
            browser.one(button).click()
            assert browser.execute_script("return document.documentElement.scrollWidth") <= 360
    finally:
        browser.execute_cdp_cmd("Emulation.clearDeviceMetricsOverride", {})


def test_heavy_pictures_show_as_thumbnails_with_their_boxes(fs, browser, site):
    heavy = io.BytesIO()
    Image.effect_noise((1280, 640), 60).save(heavy, "JPEG", quality=95)
    moving = io.BytesIO()
    frames = [Image.effect_noise((500, 500), 60) for _ in range(2)]
    frames[0].save(moving, "PNG", save_all=True, append_images=frames[1:])
    boxes = coco({"a.jpg": [(1, [320, 160, 640, 160])], "b.png": []})
    files = {"a.jpg": heavy.getvalue(), "b.png": moving.getvalue(), "instances.json": boxes}
    visit(browser, site(fs.mount(fs.pack(files))))
    browser.until("document.querySelectorAll('#samples .loaded').length === 2")
    assert browser.each("#samples img", "naturalWidth") == [640, 500]
    assert browser.each("#samples .box", "style.left") == ["25%"]
    browser.one("#samples .name").click()
    browser.until("[...document.images].some((image) => image.naturalWidth === 1280)")
