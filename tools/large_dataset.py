"""Time to the first training step, and memory, on a large synthetic dataset. Linux only.

It runs `fit` twice, for one whole epoch the second time. 100,000 clips take 12 GB of disk.

    python tools/large_dataset.py --clips 100000
"""

import argparse
import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from slrzoo.datasets.synthetic import write_synthetic
from slrzoo.io.tables import write_table

TIMED_FIT = """
import sys, time
import slrzoo.training.run
from slrzoo.cli import main
from slrzoo.models import SignModel

began, step = time.perf_counter(), SignModel.training_step

def first_step(self, batch, index):
    print(f"first step {time.perf_counter() - began:.1f} s after imports", end=", ", flush=True)
    SignModel.training_step = step
    return step(self, batch, index)

SignModel.training_step = first_step
sys.exit(main(sys.argv[1:]))
"""


def generate(root: Path, clips: int, signs: int = 250) -> None:
    """Synthetic signs, shared among 20 signer names. Noise keeps them from counting as copies."""
    with tempfile.TemporaryDirectory() as scratch:
        paths = sorted(write_synthetic(Path(scratch), signs, 1, 1).glob("*/*.npz"))
        forms = [np.load(path)["landmarks"] for path in paths]
    random, rows = np.random.default_rng(0), []
    for number in range(clips):
        turn, sign = divmod(number, signs)
        rows.append((f"{sign}/{number}.npy", f"synthetic_{sign}", f"s{turn % 20}"))
        (root / rows[-1][0]).parent.mkdir(parents=True, exist_ok=True)
        noise = random.normal(0, 0.05, 3) + 0.005 * random.standard_normal(forms[sign].shape, np.float32)
        np.save(root / rows[-1][0], (forms[sign] + noise).astype(np.float16))
    write_table(root / "manifest.csv", ("path", "label", "signer"), rows)


def fit(scratch: str, name: str, *settings: str) -> None:
    command = [
        sys.executable,
        "-c",
        TIMED_FIT,
        "fit",
        "--config=gru_small",
        f"--data.root={scratch}",
        *settings,
    ]
    environment = os.environ | {"SLRZOO_CACHE": f"{scratch}/cache"}
    peak = 0
    with subprocess.Popen(
        [*command, f"--out={scratch}/{name}"], env=environment, stdout=subprocess.PIPE, text=True
    ) as run:
        while run.poll() is None:
            if found := re.search(r"RssAnon:\s+(\d+)", Path(f"/proc/{run.pid}/status").read_text()):
                peak = max(peak, int(found[1]))
            time.sleep(0.05)
        timing = run.communicate()[0].partition(", ")[0]
    if run.returncode:
        sys.exit(run.returncode)
    print(
        f"{name} fit: {timing}; at most {peak / 2**20:.2f} GB resident, apart from mapped files", flush=True
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--clips", type=int, default=100_000)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        generate(Path(scratch), args.clips)
        fit(scratch, "first", "--trainer.max_steps=1")
        fit(scratch, "second", "--trainer.max_epochs=1")


if __name__ == "__main__":
    main()
