"""The examples in the docs, run as they stand."""

import json
import os
import queue
import re
import shutil
import signal
import subprocess
import sys
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import unquote

import pytest

import slrzoo
from slrzoo.data import SignData
from slrzoo.export import export_onnx
from slrzoo.layouts import get_layout
from slrzoo.training.config import build_data, parse_config
from slrzoo.training.grid import variants
from slrzoo.training.search_space import SearchSpace
from tests.helpers import landmarks

ROOT = Path(__file__).parents[1]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)


@pytest.fixture(autouse=True)
def in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_links_lead_somewhere():
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            path = page.parent / target if target else page
            assert path.exists(), (page, target)
            if anchor:
                headings = re.findall(r"^#+ (.*)", path.read_text().lower(), re.MULTILINE)
                assert anchor in [re.sub(r"[^\w -]", "", text).replace(" ", "-") for text in headings], (
                    page,
                    anchor,
                )


def test_yaml_examples():
    def saved(page, number=0):
        Path("example.yaml").write_text(blocks(page, "yaml")[number])
        return "example.yaml"

    config = parse_config(["--config", saved("training.md")])
    assert (config["data"]["init_args"]["test_signers"], config["model"]["init_args"]["lr"]) == (
        ["03", "08"],
        0.001,
    )
    joined = build_data(parse_config(["--config", saved("training.md", 1)])["data"])
    assert joined.parts["arabic"].ids == range(71, 171)
    assert get_layout(saved("layouts.md")).mirrored["left_wrist"] == "right_wrist"
    assert len(variants([], saved("benchmark.md"), [])) == 4
    assert len(SearchSpace(saved("benchmark.md", 1), parse_config(["--config", "gru"])).settings) == 3


@pytest.fixture
def answer(cli, exported, synthetic):
    """What `predict` says of the files that the examples read."""
    shutil.copy(exported, "signs.onnx")
    shutil.copy(synthetic / "synthetic_2/s1_1.npz", "clip.npz")
    (found,) = cli("predict", "signs.onnx", "clip.npz", "--json").json
    assert found["label"] == "synthetic_2"
    return f"{found['label']} {found['confidence']:.3f} {'sure' if found['sure'] else 'unsure'}"


def test_the_onnx_example(answer, capsys):
    exec(blocks("deployment.md", "python")[0], {})
    assert capsys.readouterr().out == f"{answer}\n"


def test_the_python_page(answer, synthetic, capsys):
    shutil.copytree(synthetic, "signs")
    for block in blocks("python.md", "python"):
        exec(block, names := {})
    assert float(capsys.readouterr().out.split()[0]) > 0.7 and names["label"] == "synthetic_2"
    assert "hello" in slrzoo.load("mine.onnx").labels and slrzoo.load("own.onnx").threshold >= 0.5


def test_the_live_example(answer, capsys):
    exec(blocks("live.md", "python")[0], {})
    assert capsys.readouterr().out.split()[::4] == answer.split()[:1]


def test_the_browser_example(answer, tmp_path):
    modules, browser = Path(sys.prefix, "web/node_modules"), shutil.which("chromium")
    if not (browser and modules.is_dir()):
        pytest.skip("needs chromium, and the onnxruntime-web that `make test` fetches with npm")
    Path("node_modules").symlink_to(modules)
    Path("clip.json").write_text(json.dumps(landmarks("clip.npz").tolist()).replace("NaN", "null"))
    report = """<script>
    const say = (text) => fetch("/said/" + encodeURIComponent(text));
    const output = document.querySelector("output");
    new MutationObserver(() => say(output.textContent)).observe(output, {childList: true});
    onerror = say; onunhandledrejection = (event) => say(event.reason);
    </script>"""
    Path("index.html").write_text(blocks("deployment.md", "html")[0] + report)
    said = queue.Queue()

    class Handler(SimpleHTTPRequestHandler):
        def log_request(self, *args):
            if self.path.startswith("/said/"):
                said.put(unquote(self.path.removeprefix("/said/")))

    flags = [
        "--headless",
        "--disable-gpu",
        "--disable-quic",
        "--no-first-run",
        "--disable-sync",
        "--no-proxy-server",
    ]
    flags += [
        "--disable-background-networking",
        "--disable-component-update",
        f"--user-data-dir={tmp_path}/profile",
    ]
    flags += [
        "--host-resolver-rules=MAP * ~NOTFOUND , EXCLUDE 127.0.0.1",
        *["--no-sandbox"] * (os.geteuid() == 0),
    ]
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        page = subprocess.Popen(
            [browser, *flags, f"http://127.0.0.1:{server.server_port}/"], start_new_session=True
        )
        try:
            assert said.get(timeout=120) == answer
        finally:
            os.killpg(page.pid, signal.SIGKILL)
            page.wait()
            server.shutdown()


def test_the_example_of_a_new_model_exports():
    exec(blocks("architecture.md", "python")[0], names := {})
    assert export_onnx(names["Flat"](labels=["a", "b"], layout="kinect_v2"), "flat.onnx") < 1e-4


@pytest.mark.parametrize(
    ("number", "path", "signer"),
    [(0, "videos/1-NULL.mp4", "P1"), (1, "train/signer0_sample1_color.mp4", "signer0")],
)
def test_the_manifest_recipes(number, path, signer):
    Path("splits").mkdir()
    for split in ("train", "val", "test"):
        Path(f"splits/{split}.csv").write_text(
            "Participant ID,Video file,Gloss,ASL-LEX Code\nP1,1-NULL.mp4,NULL,A_1\n"
        )
        Path(f"{split}_labels.csv").write_text("signer0_sample1,41\n")
    exec(blocks("datasets.md", "python")[number], {})
    clips = SignData(".").listed
    assert (clips["path"][0], clips["signer"][0], clips["split"].tolist()) == (
        path,
        signer,
        ["train", "val", "test"],
    )
