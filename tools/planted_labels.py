"""Plant wrong labels among WLASL100's validation and test clips, and see how many `inspect` finds.

python tools/planted_labels.py WLASL100 [--splits val] [--seeds 5]
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from slrzoo.io.clip_table import list_clips, sources
from slrzoo.io.tables import write_frame

PLANTED = 20

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("root", type=Path)
    parser.add_argument("--splits", nargs="+", default=["val", "test"])
    parser.add_argument("--seeds", type=int, default=5)
    args = parser.parse_args()
    clean = list_clips(args.root)
    clean = clean.assign(path=[source.path for source in sources(args.root, clean)])
    clean = clean[clean["split"].isin(args.splits)][["path", "label"]]
    for seed in range(args.seeds):
        random, clips = np.random.default_rng(seed), clean.copy()
        planted = random.choice(clips.index, PLANTED, replace=False)
        for row in planted:
            clips.loc[row, "label"] = random.choice(sorted(set(clean["label"]) - {clean["label"][row]}))
        with tempfile.TemporaryDirectory() as scratch:  # with an empty cache, as on a first run
            write_frame(manifest := Path(scratch, "clips.csv"), clips)
            command = [
                sys.executable,
                "-m",
                "slrzoo",
                "inspect",
                manifest,
                "--json",
                "--out",
                f"{scratch}/a.html",
            ]
            before = sum(os.times()[2:4])
            found = json.loads(
                subprocess.check_output(command, env=os.environ | {"SLRZOO_CACHE": f"{scratch}/.cache"})
            )
        first = {suspect["path"]: suspect["likely"] for suspect in found["suspects"][: 2 * PLANTED]}
        hits = [row for row in planted if clean["path"][row] in first]
        named = sum(first[clean["path"][row]] == clean["label"][row] for row in hits)
        print(
            f"seed {seed}: {len(hits)} of {PLANTED} among the first {2 * PLANTED} suspects,",
            f"{named} with their true label; {len(found['suspects'])} suspects of {len(clips)} clips;",
            f"{sum(os.times()[2:4]) - before:.1f} CPU s",
        )
