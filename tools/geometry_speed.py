"""Clips a second of the geometry blocks, against a plain loop over the same equations.

python tools/geometry_speed.py DIR
"""

import argparse
import time

import numpy as np
import torch
from geometry_loop import pooled_by_loop

from slrzoo.data import SignData
from slrzoo.transforms.geometry import ClipGeometry
from slrzoo.transforms.pooling import Pooling


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("root", help="a dataset of skeletons with no missing joints")
    data = SignData(parser.parse_args().root)
    pooling = Pooling(["mean", "sum", "min", "max", "std"])
    geometry = ClipGeometry(
        data.layout, ["distances", "angles", "bones"], pooling, ["all"], 0, False, False, True
    )
    batches = list(data.loader(data.clips))
    clips = [clip[:n].numpy() for b in batches for clip, n in zip(b["landmarks"], b["lengths"], strict=True)]

    began = time.perf_counter()
    expected = np.array([pooled_by_loop(clip, data.layout)["distances"] for clip in clips])
    loop, began = time.perf_counter() - began, time.perf_counter()
    with torch.inference_mode():
        found = torch.cat([geometry(batch["landmarks"], batch["lengths"])["distances"] for batch in batches])
    ours = time.perf_counter() - began
    difference = np.abs(found.numpy() - expected).max()
    print(f"{len(clips)} clips, {torch.get_num_threads()} threads; largest difference {difference:.0e}")
    print(f"loop {len(clips) / loop:.0f} clips/s, slrzoo {len(clips) / ours:.0f}: {loop / ours:.1f}x")


if __name__ == "__main__":
    main()
