"""Install slrzoo as a user would, in new environments outside the checkout, and use it on video.

DATA holds `wlasl100_test_videos/` and `karsl6/`. Run `make wheels` first. The checks:

    newest    the wheel, with the newest dependencies
    git       the last commit by a git URL, with the newest dependencies
    lowest    the wheel, with each direct dependency at its lower bound
    runtime   the runtime wheel, with its size
    resolve   whether both resolve for each platform and Python

    python tools/installs.py DATA newest runtime
"""

import argparse
import csv
import json
import os
import shutil
import subprocess
import sys
import tempfile
from http.client import HTTPConnection
from itertools import product
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
UV = [sys.executable, "-m", "uv", "--quiet"]
RUNTIME_MB = 600
PLATFORMS = (
    "x86_64-manylinux_2_28",
    "aarch64-manylinux_2_28",
    "aarch64-apple-darwin",
    "x86_64-pc-windows-msvc",
)


def expect(holds: object, fault: str) -> None:
    if not holds:
        sys.exit(fault)


def wheel(name: str) -> Path:
    return max((ROOT / "dist").glob(f"{name}-*.whl"), key=os.path.getmtime)


class Environment:
    """With an empty cache, so that the landmark networks are fetched as on a first use."""

    def __init__(self, folder: Path, *requirement: str | Path) -> None:
        self.folder, self.venv = folder, folder / "venv"
        subprocess.run([*UV, "venv", "--python", sys.executable, self.venv], check=True, cwd=folder)
        subprocess.run([*UV, "pip", "install", "--python", self.venv, *requirement], check=True, cwd=folder)

    def start(self, *arguments: str | Path) -> subprocess.Popen[str]:
        program = shutil.which("slrzoo", path=self.venv / ("Scripts" if os.name == "nt" else "bin"))
        settings = {k: v for k, v in os.environ.items() if not k.startswith(("SLRZOO_", "PYTHON"))}
        settings["SLRZOO_CACHE"] = str(self.folder / "cache")
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        return subprocess.Popen([program, *arguments], cwd=self.folder, env=settings, **pipes)

    def slrzoo(self, *arguments: str | Path, status: int = 0) -> str:
        out, err = (process := self.start(*arguments)).communicate()
        expect(process.returncode == status, f"slrzoo {arguments[0]} gave {process.returncode}:\n{err}")
        return err if status else out

    def served_label(self, video: Path) -> str:
        head = b'--=\r\nContent-Disposition: form-data; name="file"; filename="a.mp4"\r\n\r\n'
        body, kind = head + video.read_bytes() + b"\r\n--=--", 'multipart/form-data; boundary="="'
        with self.start("serve", "wlasl100", "--port=0", "--workers=1") as server:
            try:
                expect(address := server.stdout.readline(), "serve did not start.")
                client = HTTPConnection(address.strip().removeprefix("http://"))
                client.request("POST", "/predict", body, {"content-type": kind})
                return json.load(client.getresponse())["label"]
            finally:
                server.terminate()

    def label(self, model: str, clip: Path) -> str:
        return json.loads(self.slrzoo("predict", model, clip, "--json"))["label"]

    def recognised(self, data: Path) -> dict[Path, str]:
        """Those of four WLASL test videos that the shipped model gets right, which must be half or more."""
        with (folder := data / "wlasl100_test_videos").joinpath("manifest.csv").open() as manifest:
            truth = {folder / row["path"]: row["label"] for row in list(csv.DictReader(manifest))[10::70]}
        lines = self.slrzoo("predict", "wlasl100", *truth, "--json").splitlines()
        labels = [json.loads(line)["label"] for line in lines]
        print("Labels:", *labels)
        right = {path: label for path, label in zip(truth, labels, strict=True) if label == truth[path]}
        expect(len(right) >= 2, f"They should be {list(truth.values())}.")
        return right

    def copy_signs(self, data: Path, clips: int) -> Path:
        """Two KArSL signs as `signs/<label>/<clip>.mp4`. Gives one of the clips."""
        for sign in ("0071", "0072"):
            (folder := self.folder / "signs" / sign).mkdir(parents=True)
            for video in sorted((data / "karsl6/01/train" / sign).iterdir())[:clips]:
                copy = shutil.copy(video, folder)
        return Path(copy)


def check_full(environment: Environment, data: Path) -> None:
    video, label = next(iter(environment.recognised(data).items()))
    expect(environment.served_label(video) == label, "serve gives another label.")
    clip = environment.copy_signs(data, 5)
    environment.slrzoo("fit", "--data.root=signs", "--trainer.max_epochs=2", "--out=run")
    environment.slrzoo("export", "run", "--out=signs.onnx")
    expect(environment.label("signs.onnx", clip) == environment.label("run", clip), "The export differs.")


def check_runtime(environment: Environment, data: Path) -> None:
    def megabytes() -> float:
        return sum(path.lstat().st_size for path in environment.venv.rglob("*")) / 1e6

    bare = megabytes()
    subprocess.run([sys.executable, "-m", "compileall", "-qq", environment.venv])  # as pip does
    print(f"The runtime takes {bare:.0f} MB, and {megabytes():.0f} MB with bytecode.")
    expect(megabytes() <= RUNTIME_MB, f"That is over {RUNTIME_MB} MB.")
    video, label = next(iter(environment.recognised(data).items()))
    seen = environment.slrzoo("live", "wlasl100", "--source", video, "--save=seen.mp4")
    expect(label in seen, f"live saw no {label}: {seen}")
    expect(label in environment.slrzoo("transcribe", "wlasl100", video), f"transcribe found no {label}.")
    expect(environment.served_label(video) == label, "serve gives another label.")
    clip = environment.copy_signs(data, 1)
    environment.slrzoo("teach", "wlasl100", "signs", "--out=taught.onnx")
    expect(environment.label("taught.onnx", clip) == clip.parent.name, "The taught sign is not recognised.")
    expect("full package" in environment.slrzoo("fit", status=2), "fit does not say what to install.")


def check_resolution() -> None:
    for project, platform, python in product((ROOT, ROOT / "runtime"), PLATFORMS, ("3.11", "3.12", "3.13")):
        command = [*UV, "pip", "compile", project / "pyproject.toml", f"--python-platform={platform}"]
        # These three are pure Python, and have no wheel.
        command += [
            f"--python-version={python}",
            "--only-binary=:all:",
            "--no-binary=pytorchvideo,fvcore,iopath",
        ]
        settings = os.environ | {"MACOSX_DEPLOYMENT_TARGET": "14.0"}
        subprocess.run(command, check=True, env=settings, stdout=subprocess.DEVNULL)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=lambda name: Path(name).resolve())
    parser.add_argument("checks", nargs="+", choices=["newest", "git", "lowest", "runtime", "resolve"])
    args = parser.parse_args()
    for check in args.checks:
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch)
            if check == "resolve":
                check_resolution()
            elif check == "runtime":
                check_runtime(Environment(folder, wheel("slrzoo_runtime")), args.data)
            elif check == "git":
                check_full(Environment(folder, f"git+{ROOT.as_uri()}"), args.data)
            else:
                lowest = ["--resolution=lowest-direct", "--requirements", ROOT / "pyproject.toml"]
                check_full(Environment(folder, wheel("slrzoo"), *lowest * (check == "lowest")), args.data)
        print(f"{check}: passed", flush=True)


if __name__ == "__main__":
    main()
