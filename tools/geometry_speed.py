"""Clips a second of the geometry blocks as `embed` makes them, against a plain loop over the equations.

python tools/geometry_speed.py DIR
"""

import argparse
import time

import numpy as np
import torch
from geometry_loop import pooled_by_loop

from slrzoo.classical.embed import embed_clips
from slrzoo.training.config import build_data, build_model, parse_config

SETTINGS = ["--model.blocks=[distances,angles,bones]", "--model.pooling=[mean,sum,min,max,std]"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("root", help="a dataset of skeletons with no missing joints")
    config = parse_config(["--config=geometry_paper", *SETTINGS, f"--data.root={parser.parse_args().root}"])
    data = build_data(config["data"]).open()
    model = build_model(config["model"], data)
    clips = [data.clip(row).landmarks for row in data.clips.index]

    began = time.perf_counter()
    expected = np.array([pooled_by_loop(clip, data.layout)["distances"] for clip in clips])
    loop, began = time.perf_counter() - began, time.perf_counter()
    found = embed_clips(model, data, data.clips)["distances"]
    ours, difference = time.perf_counter() - began, np.abs(found - expected).max()
    print(f"{len(clips)} clips, {torch.get_num_threads()} threads; largest difference {difference:.0e}")
    print(f"loop {len(clips) / loop:.0f} clips/s, slrzoo {len(clips) / ours:.0f}: {loop / ours:.1f}x")


if __name__ == "__main__":
    main()
