"""The server as its own process on loopback, with real clients."""

import io
import json
import os
import shutil
import signal
import socket
import struct
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from types import SimpleNamespace

import psutil
import pytest
import requests
from PIL import Image
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from slrzoo.apps.server.gate import MOST_UPLOADS
from tests.helpers import COMMAND, decode, encode, wait_for

HOSTILE = "<img src=x onerror=alert(1)> سلام"


@contextmanager
def serving(folder, *arguments, **variables):
    (folder / "tmp").mkdir()
    environment = os.environ | {"SLRZOO_CACHE": str(folder / "cache"), "TMPDIR": str(folder / "tmp")}
    command = [*COMMAND, "serve", "wlasl100", "--port=0", *arguments]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment | variables) as process:
        try:
            address = process.stdout.readline().strip()
            yield SimpleNamespace(
                address=address, port=int(address.split(":")[2]), process=process, folder=folder
            )
        finally:
            process.send_signal(signal.SIGINT)
            process.wait(60)


@pytest.fixture(scope="module")
def server(wheel, tmp_path_factory):
    folder = tmp_path_factory.mktemp("server")
    with serving(folder, "--max-upload=1", "--workers=1", SLRZOO_MEDIAPIPE_WHEEL=str(wheel)) as started:
        yield started


@pytest.fixture(scope="module")
def video(real_data):
    return real_data / "wlasl100_test_videos/videos/05227.mp4"


@pytest.fixture(scope="module")
def clip(real_data):
    return real_data / "wlasl100/landmarks/05227.npz"


@pytest.fixture(autouse=True)
def no_proxy(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")


pytestmark = pytest.mark.xdist_group("serve")


def post(server, route, path, content=None, **options):
    files = {"file": (os.path.basename(path), path.read_bytes() if content is None else content)}  # noqa: PTH119
    return requests.post(f"{server.address}/{route}", files=files, timeout=120, **options)


def socket_to(server, **options):
    return connect(f"ws://127.0.0.1:{server.port}/live", proxy=None, **options)


def ask(link, message):
    link.send(message if isinstance(message, bytes) else json.dumps(message))
    return json.loads(link.recv(60))


def frame(seconds, pixels):
    Image.fromarray(pixels).save(jpeg := io.BytesIO(), "JPEG", quality=90)
    return struct.pack("<d", seconds) + jpeg.getvalue()


def test_answers_are_the_command_lines_and_no_upload_is_kept(server, cli, networks, video, clip):
    for path in (clip, video):
        (expected,) = cli("predict", "wlasl100", path, "--json").json
        assert post(server, "predict", path).json() == expected | {"input": path.name}
    assert (
        post(server, "transcribe", clip).json()["signs"] == cli("transcribe", "wlasl100", clip, "--json").json
    )
    assert [path.name for path in (server.folder / "cache").iterdir()] == ["models"]
    assert {path.name for path in (server.folder / "tmp").rglob("*") if path.is_file()} <= {"stderr"}
    assert requests.get(f"{server.address}/health").json()["status"] == "ok"
    described = requests.get(f"{server.address}/openapi.json").json()
    assert {"/predict", "/transcribe"} <= set(described["paths"])


def test_bad_uploads_get_a_clear_error_and_harm_nobody(server, clip):
    for name, cause in [("a.mp4", "not a video"), ("a.npz", "not a NumPy"), ("../../a.exe", "not a clip")]:
        answer = post(server, "predict", name, b"rubbish" * 99)
        assert answer.status_code == 422 and cause in answer.json()["error"] and "/tmp" not in answer.text
    assert "'file'" in requests.post(f"{server.address}/predict").json()["error"]
    assert "aspect" in post(server, "predict", clip, params={"aspect": "-1"}).json()["error"]
    large = post(server, "predict", "a.mp4", bytes(2**20))
    assert large.status_code == 413 and "limit of 1 MB" in large.json()["error"]
    head = b'--b\r\nContent-Disposition: form-data; name="file"; filename="a.mp4"\r\n\r\n'
    chunks, kind = iter([head, *[bytes(2**18)] * 5]), {"content-type": "multipart/form-data; boundary=b"}
    assert requests.post(f"{server.address}/predict", data=chunks, headers=kind).status_code == 413
    for worker in psutil.Process(server.process.pid).children():
        if "LokyProcess" in " ".join(worker.cmdline()):
            worker.kill()
    assert post(server, "predict", clip).status_code == 200


def test_it_answers_or_says_that_it_is_busy(server, clip):
    with ThreadPoolExecutor(16) as clients:
        assert (
            len({answer.text for answer in clients.map(lambda _: post(server, "predict", clip), range(32))})
            == 1
        )
    with ExitStack() as unfinished:
        for _ in range(MOST_UPLOADS):
            link = unfinished.enter_context(socket.create_connection(("127.0.0.1", server.port)))
            link.sendall(b"POST /predict HTTP/1.1\r\nHost: localhost\r\nContent-Length: 999\r\n")
            link.sendall(b"Content-Type: multipart/form-data; boundary=b\r\n\r\n--b")
        wait_for(lambda: post(server, "predict", clip).status_code == 503, server.process, 15)
        assert requests.get(f"{server.address}/health").ok
    wait_for(lambda: post(server, "predict", clip).ok, server.process, 15)


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "http://other.example"},
        {"Origin": "null"},
        {"Origin": "http://127.0.0.1:1"},
        {"Host": "other.example", "Origin": "http://other.example"},
        {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "image"},
    ],
)
def test_other_sites_are_refused(server, clip, headers):
    assert post(server, "predict", clip, headers=headers).status_code == 403
    host, others = headers.get("Host", "127.0.0.1"), {k: v for k, v in headers.items() if k != "Host"}
    with (
        socket.create_connection(("127.0.0.1", server.port)) as link,
        pytest.raises(InvalidStatus, match="403"),
    ):
        connect(f"ws://{host}:{server.port}/live", sock=link, additional_headers=others)


def test_frames_are_dropped_not_queued_and_rubbish_is_named(server, video):
    pixels = decode(video)[10]
    with socket_to(server) as link:
        link.recv(60)
        assert "JPEG" in ask(link, b"rubbish")["error"] and "not known" in ask(link, [1])["error"]
        for message in [frame(number / 25, pixels) for number in range(101)]:
            link.send(message)
        assert sum(1 for _ in iter(lambda: json.loads(link.recv(60))["seconds"], 4)) < 50


def test_a_taken_port_is_named(server, cli):
    assert "Choose another --host or --port" in cli.error("serve", "wlasl100", "--port", server.port)


def test_the_page_recognises_teaches_and_downloads(server, cli, networks, video, real_data, tmp_path):
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs chromium")
    from playwright.sync_api import expect, sync_playwright

    # A slow camera, so that a busy machine still sees enough of the sign.
    frames = decode(video)
    camera = encode(tmp_path / "camera.y4m", frames + frames[-1:] * 10, 12, "wrapped_avframe")
    new = encode(
        tmp_path / "new.webm", decode(min((real_data / "karsl6/01/train/0071").iterdir())), 15, "libvpx"
    )
    flags = ["--use-fake-device-for-media-stream", f"--use-file-for-fake-video-capture={camera}"]
    expect.set_options(timeout=90_000)
    with sync_playwright() as tools, tools.chromium.launch(executable_path=chromium, args=flags) as browser:
        page, asked = browser.new_page(permissions=["camera"]), []
        page.on("request", lambda request: asked.append(request.url))
        page.on("pageerror", lambda error: asked.append(str(error)))
        page.goto(server.address)
        page.keyboard.press("Tab")
        page.keyboard.press("Enter")
        known = cli("predict", "wlasl100", video, "--json").json[0]["label"]
        expect(page.locator("#transcript")).to_contain_text(known)

        page.set_input_files("#file", new)
        page.click("#record")
        expect(page.locator("#label")).to_be_focused()
        page.keyboard.type(f"{HOSTILE}\n")
        expect(page.locator("#taught")).to_have_text(HOSTILE)
        page.set_input_files("#file", new)
        expect(page.locator("#transcript")).to_contain_text(HOSTILE)
        with page.expect_download() as download:
            page.click("#download")
        download.value.save_as(tmp_path / "taught.onnx")
        assert not page.locator("img").count()
        assert all(server.address in url for url in asked)

        other = browser.new_page()
        other.goto(server.address)
        expect(other.locator("#model")).to_contain_text("100 signs")
        expect(other.locator("#download")).to_be_hidden()
        other.click("#camera")
        expect(other.locator("#status")).to_have_class("problem")
    assert cli("predict", tmp_path / "taught.onnx", new, "--json").json[0]["label"] == HOSTILE
    assert HOSTILE not in str(post(server, "predict", new).json())
    assert requests.get(f"{server.address}/taught.onnx", params={"visitor": "guess"}).status_code == 404
