import functools
import hashlib
import http.server
import os
import threading

import pytest

from slrzoo import UserError
from slrzoo.io.downloads import Download, download_wheel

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
