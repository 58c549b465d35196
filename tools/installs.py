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
import json
import os
import shutil
import subprocess
import sys
import tempfile
from itertools import product
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
UV = [sys.executable, "-m", "uv", "--quiet"]
VIDEO, LABEL = "wlasl100_test_videos/videos/00625.mp4", "accident"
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

    def slrzoo(self, *arguments: str | Path, status: int = 0) -> str:
        program = shutil.which("slrzoo", path=self.venv / ("Scripts" if os.name == "nt" else "bin"))
        settings = {k: v for k, v in os.environ.items() if not k.startswith(("SLRZOO_", "PYTHON"))}
        settings["SLRZOO_CACHE"] = str(self.folder / "cache")
        done = subprocess.run(
            [program, *arguments], cwd=self.folder, env=settings, capture_output=True, text=True
        )
        expect(done.returncode == status, f"slrzoo {arguments[0]} gave {done.returncode}:\n{done.stderr}")
        return done.stderr if status else done.stdout

    def label(self, model: str, clip: Path) -> str:
        return json.loads(self.slrzoo("predict", model, clip, "--json"))["label"]

    def copy_signs(self, data: Path, clips: int) -> Path:
        """Two KArSL signs as `signs/<label>/<clip>.mp4`. Gives one of the clips."""
        for sign in ("0071", "0072"):
            (folder := self.folder / "signs" / sign).mkdir(parents=True)
            for video in sorted((data / "karsl6/01/train" / sign).iterdir())[:clips]:
                copy = shutil.copy(video, folder)
        return Path(copy)


def check_full(environment: Environment, data: Path) -> None:
    expect(environment.label("wlasl100", data / VIDEO) == LABEL, f"The label is not {LABEL}.")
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
    expect(environment.label("wlasl100", data / VIDEO) == LABEL, f"The label is not {LABEL}.")
    seen = environment.slrzoo("live", "wlasl100", "--source", data / VIDEO, "--save=seen.mp4")
    expect(LABEL in seen, f"live saw no {LABEL}: {seen}")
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
