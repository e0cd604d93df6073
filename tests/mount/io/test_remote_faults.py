"""What a network and a web server can do to a mount, and where secrets must not go."""

import errno
import itertools
import os
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.data import write_tree
from support.machine import PATIENCE, fails_with, mount_table, wait_until
from support.servers_proxy import Cut, Proxy, Reply, Stall, s3_error
from support.servers_site import NAME, data_files, make_set, read_data, site_of

SECRET = "hush4711"


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    return make_set(tmp_path_factory.mktemp("made"), 16)


@pytest.fixture
def values(made):
    return made[0]


@pytest.fixture
def site(fs, made):
    with site_of(fs, made[1]) as proxy:
        yield proxy


def every(count, fault):
    numbers = itertools.count()
    return lambda request: fault if next(numbers) % count == 0 else None


def assert_no_secret(fs, mount, *texts):
    kept = [path for name in ("cache", "state") for path in (fs.dir / name).rglob("*")]
    shown = [mount.messages, mount_table(), (mount / "info.json").read_text(), *kept, *texts]
    assert SECRET not in str(shown)
    assert not [path for path in kept if path.is_file() and SECRET.encode() in path.read_bytes()]


@pytest.mark.parametrize("fault", [Reply(500), Reply(429), Cut(), Cut(1000)], ids=str)
def test_concurrent_readers_get_through_passing_faults(fs, site, values, fault):
    site.fault = every(3, fault)
    with fs.mount(site.set) as mount, ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda path: path.read_bytes(), data_files(mount))) == values
    assert site.data_sent < (site.server.root / NAME).stat().st_size


def test_a_cut_or_stalled_body_goes_on_where_it_stopped(fs, site, values):
    with fs.mount(site.set, options="prefetch=0,timeout=8") as mount:
        path = data_files(mount)[9]
        assert data_files(mount)[0].read_bytes() == values[0]
        faults = itertools.chain([Stall(5000)], itertools.repeat(Cut(30_000)))
        site.fault = lambda request: next(faults)
        site.reset()
        assert path.read_bytes() == values[9]
    assert 200_000 / 30_000 < len(site.requests) and site.data_sent < 500_000


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        (Reply(503), "failing or busy (HTTP 503); gave up after timeout=0.3"),
        (Reply(429), "fewer requests"),
        (Cut(0), "the connection was cut"),
        (Stall(0), "stalled"),
        (Stall(), "does not answer"),
        (Reply(401), "token_file gives a bearer token"),
        (Reply(302, {"Location": f"/{NAME}"}), "redirects endlessly"),
        (Reply(302, {"Location": "file:///dev/null"}), "not https"),
        (Reply(206, {"Content-Range": "bytes 0-0/*"}, b"x"), "size"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_lasting_fault_is_named(fs, site, fault, cause):
    site.fault = lambda request: fault
    line = fs.error("info", site.set, "--timeout", 0.3)
    assert cause in line and site.set in line


def test_a_server_that_asks_for_a_pause_gets_it(fs, site):
    site.fault = lambda request: Reply(429, {"Retry-After": "3600"})
    fs.error("info", site.set, "--timeout", 1)
    assert len(site.requests) <= 2


def test_a_closed_port_is_named(fs, made):
    with site_of(fs, made[1]) as site:
        site.shutdown()
        site.socket.shutdown(2)  # It stays bound, so no other test's server takes it.
        assert "cannot connect: Connection refused" in fs.error("info", site.set, "--timeout", 0.2)


def test_an_outage_is_eio_and_reading_resumes(fs, site, values):
    with fs.mount(site.set, options="prefetch=0,timeout=2") as mount:
        site.fault = lambda request: Reply(503)
        with fails_with(errno.EIO):
            (mount / "files/1/009.jpg").read_bytes()
        assert "HTTP 503" in mount.log
        site.fault = lambda request: None
        assert len(os.listdir(mount / "files/1")) == len(os.listdir(mount / "label=1/samples")) == 8
        assert read_data(mount) == values


def test_an_outage_is_no_empty_directory_and_is_not_remembered(fs, site):
    sizes = {"files": 2, "by/label": 2, "label=1/samples": 8, "columns/data": 16}
    with fs.mount(site.set, options="timeout=0.2") as mount:
        site.fault = lambda request: Reply(503)
        for folder in sizes:
            with fails_with(errno.EIO):
                os.listdir(mount / folder)
        site.fault = lambda request: None
        assert {folder: len(os.listdir(mount / folder)) for folder in sizes} == sizes


@pytest.mark.parametrize("ending", ["unmount", "signal"])
@pytest.mark.parametrize(("fault", "options"), [(Stall(), "prefetch=0"), (Reply(503), "ro")])
def test_a_concurrent_wait_holds_up_neither_ctrl_c_nor_the_end(fs, site, ending, fault, options):
    spoiled = []

    def spoil_the_middle(request):
        first, last = map(int, request.headers["range"].removeprefix("bytes=").split("-"))
        if first <= 1_950_000 <= last:
            spoiled.append(request)
            return fault
        return None

    site.fault = spoil_the_middle
    mount = fs.mount(site.set, options=f"timeout=100000,{options}")
    command = ["sh", "-c", 'exec cat "$0"/columns/data/*', mount]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as reader:
        wait_until(lambda: spoiled, "the read")
        if ending == "unmount":
            reader.send_signal(signal.SIGINT)
            assert reader.wait(PATIENCE) == -signal.SIGINT
            mount.unmount()
        else:
            mount.signal(signal.SIGTERM)
            assert reader.wait(PATIENCE) == 1
    mount.wait()
    assert not mount.is_mounted


@pytest.mark.parametrize("change", ["replaced", "removed"])
def test_a_changed_object_gives_errors_and_never_its_new_bytes(fs, site, values, change):
    shard = site.server.root / NAME
    with fs.mount(site.set, options="prefetch=0") as mount:
        paths = data_files(mount)
        assert paths[2].read_bytes() == values[2]
        shard.write_bytes(shard.read_bytes().replace(values[9][:99], bytes(99)))
        os.utime(shard, (1, 1))
        if change == "removed":
            shard.unlink()
        with fails_with(errno.EIO):
            paths[9].read_bytes()
        assert "changed on the server" in mount.log


def test_a_server_that_ignores_ranges_sends_each_file_once(fs, site, values):
    site.fault = lambda request: request.headers.pop("range") and None
    with fs.mount(site.set, options="prefetch=0") as mount:
        assert [path.read_bytes() for path in reversed(data_files(mount))] == values[::-1]
        assert "ignores Range" in mount.messages
    # One is the first look, which is broken off.
    assert [request.path for request in site.requests].count(f"/{NAME}") == 2


def test_a_small_file_is_not_taken_for_empty_when_a_long_range_is_refused(fs, site):
    site.fault = lambda request: (
        Reply(416)
        if request.headers["range"] == "bytes=0-4095"
        and sum(other.path == request.path for other in site.requests) == 1
        else None
    )
    assert fs.json("info", site.set)["samples"] == 16


def test_a_file_without_ranges_that_cannot_be_kept_is_refused(fs, made):
    with site_of(fs, made[1], config="max_ranges 0;") as site:
        os.truncate(site.server.root / NAME, 1 << 30)
        line = fs.error("info", f"{site.server.url}/{NAME}", "--disk-cache", "1G")
        assert "ignores Range" in line and "disk_cache" in line


def test_a_token_stays_with_its_host_and_an_expired_redirect_is_asked_for_again(fs, site, values):
    (fs.dir / "token").write_text(f"\ufeff{SECRET}\r\n")
    valid = {"token": SECRET, "query": f"?Signature={SECRET}"}

    def send_on(request):
        if request.headers.get("authorization") != f"Bearer {valid['token']}":
            return Reply(401)
        if request.path.startswith("/old/"):
            return Reply(301, {"Location": request.path.removeprefix("/old")})
        return Reply(307, {"Location": site.url + request.path + valid["query"]})

    site.fault = lambda request: None if request.path.endswith(valid["query"]) else Reply(403)
    with Proxy(site.url) as front:
        front.fault = send_on
        with fs.mount(f"{front.url}/old/{NAME}", options="token_file=token,prefetch=0") as mount:
            assert data_files(mount)[0].read_bytes() == values[0]
            valid.update(token="renewed", query="?Signature=2")
            (fs.dir / "token").write_text("renewed")
            front.reset()
            assert read_data(mount) == values and front.requests
            assert_no_secret(fs, mount, fs.run("info", mount).stdout)
    assert not [request for request in site.requests if "authorization" in request.headers]
    assert len(front.requests) < len(site.requests)


def test_a_denial_counts_as_absence_only_where_it_may_mean_that(fs, site):
    rows = {"rows.libsvm": "1 1:2\n", "rows.libsvm.weight": "0.5\n"}
    write_tree(site.server.root, rows)
    url = f"{site.url}/rows.libsvm"

    def weights(denials):
        site.fault = lambda request: next(denials, None) if ".weight" in request.path else None
        return [sample.get("weight") for sample in fs.samples(url)]

    assert weights(itertools.repeat(Reply(403))) == [None]
    assert weights(iter([Reply(403, {"Retry-After": "1"})])) == [0.5]
    archived = s3_error(403, "InvalidObjectState")
    site.fault = lambda request: archived if ".weight" in request.path else None
    assert "is archived" in fs.error("info", url)


def test_a_signed_url_is_shown_nowhere_and_its_mount_point_stands_for_it(fs, site, values):
    query = f"?Expires=1&Signature={SECRET}"

    def admit(request):
        return None if request.path.endswith(query) else Reply(403)

    site.fault = admit
    with fs.mount(site.set + query, options="prefetch=0") as mount:
        paths = data_files(mount)
        assert paths[0].read_bytes() == values[0]
        site.fault = lambda request: s3_error(403, "AccessDenied", f"Request has expired {query}")
        with fails_with(errno.EIO):
            paths[12].read_bytes()
        assert "the signed URL has expired" in mount.log
        site.fault = admit
        assert fs.json("info", mount)["samples"] == 16
        assert len(fs.run("query", mount / "label=1", "@head=3").stdout.split()) == 3
        fs.run("copy", mount / "label=0", "copied.mindrecord")
        assert list(fs.files(fs.dir / "copied.mindrecord").values()) == values[:8]
        mistakes = [("info",), ("pack", "."), ("status", "."), ("repair",), ("copy", mount)]
        said = [fs.run(*words, site.set + query, code=None) for words in mistakes]
        assert_no_secret(fs, mount, [(result.stdout, result.stderr) for result in said])


def test_certificates_are_verified(fs, made, values):
    with site_of(fs, made[1]) as plain:
        config = f"location /down/ {{ return 302 {plain.url}/; }}"
        with site_of(fs, made[1], tls=True, config=config) as site:
            url = f"{site.server.tls_url}/{NAME}"
            assert "certificate is not trusted" in fs.error("info", url)
            trusted = os.path.relpath(site.server.certificate, fs.dir)
            for name in ("AWS_CA_BUNDLE", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE"):
                fs.run("info", url, env=fs.env | {name: trusted})
            fs.env["SSL_CERT_FILE"] = trusted
            with fs.mount(url) as mount:
                assert read_data(mount) == values
            assert "not trusted" in fs.error("info", url.replace("127.0.0.1", "localhost"))
            assert "not https" in fs.error("info", url.replace(NAME, "down/x"))
        assert plain.requests == []


@pytest.mark.parametrize("flag", ["--timeout=0", "--disk-cache=lots", f"--endpoint=//a:{SECRET}@b"])
def test_a_bad_setting_is_wrong_usage(fs, photos, flag):
    line = fs.error("info", photos, flag, code=2)
    assert flag[2:6] in line and SECRET not in line
