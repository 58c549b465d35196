import functools
import hashlib
import http.server
import os
import subprocess
import threading

import pytest

from slrzoo import UserError
from slrzoo.io.downloads import Download, download_wheel
from slrzoo.loading import PRETRAINED
from tests.helpers import COMMAND

HASH = hashlib.sha256(b"weights").hexdigest()


@pytest.fixture
def site(tmp_path, empty_cache, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    (tmp_path / "good.task").write_bytes(b"weights")
    (tmp_path / "bad.task").write_bytes(b"other")
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield lambda name: Download(
            "bundle", f"http://127.0.0.1:{server.server_port}/{name}", HASH, "MY_BUNDLE"
        )
        server.shutdown()


def test_a_file_is_downloaded_once(site, tmp_path):
    assert site("good.task").fetch(HASH).read_bytes() == b"weights"
    (tmp_path / "good.task").unlink()
    assert site("good.task").fetch(HASH).read_bytes() == b"weights"


@pytest.mark.parametrize(("name", "cause"), [("bad.task", "does not have the SHA-256"), ("gone.task", "404")])
def test_a_failed_download_gives_the_remedy_and_leaves_nothing(site, empty_cache, name, cause):
    with pytest.raises(UserError, match=f"{cause}.*set MY_BUNDLE"):
        site(name).fetch(HASH)
    assert [path.suffix for path in (empty_cache / "models").iterdir()] in ([], [".lock"])


def test_a_local_file_replaces_the_download(site, tmp_path, monkeypatch):
    download = site("gone.task")
    monkeypatch.setenv("MY_BUNDLE", str(tmp_path / "bad.task"))
    assert download.fetch(download.chosen_hash()).read_bytes() == b"other"
    with pytest.raises(UserError, match="trained with the bundle whose SHA-256 is 000"):
        download.fetch("0" * 64)


def test_pips_cause_is_shown_whole(site, tmp_path, monkeypatch):
    for name in [name for name in os.environ if name.startswith("PIP_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
    monkeypatch.setenv("UV_DEFAULT_INDEX", site("simple").url)
    with pytest.raises(UserError, match=r"(?s)Could not find a version.*No matching distribution.*MY_WHEEL"):
        download_wheel("networks==1", tmp_path, "MY_WHEEL")


def test_a_model_comes_from_a_hub(synthetic, tmp_path):
    content = PRETRAINED["wlasl100"].file(".onnx").read_bytes()

    class Hub(http.server.BaseHTTPRequestHandler):
        def do_HEAD(self):
            found = self.path == "/me/signs/resolve/main/v1/a.onnx"
            self.send_response(200 if found else 404)
            for header in {
                "X-Repo-Commit": "c" * 40,
                "ETag": HASH,
                "Content-Length": len(content) * found,
            }.items():
                self.send_header(*header)
            self.end_headers()
            return found

        def do_GET(self):
            self.wfile.write(content * self.do_HEAD())

    def predict(model):
        command = [*COMMAND, "predict", model, synthetic / "synthetic_1/s1_1.npz"]
        return subprocess.run(command, capture_output=True, text=True, env=environment)

    with http.server.HTTPServer(("127.0.0.1", 0), Hub) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        environment = {name: value for name, value in os.environ.items() if not name.startswith("HF_")}
        environment |= {"HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}", "HF_HOME": str(tmp_path)}
        environment["no_proxy"] = "127.0.0.1"
        fetched, absent = predict("hf://me/signs/v1/a.onnx"), predict("hf://me/signs/b.onnx")
        server.shutdown()
    assert fetched.stdout == predict("wlasl100").stdout != ""
    assert absent.returncode == 2 and "hf://me/signs/b.onnx could not be fetched" in absent.stderr
