"""Seconds from one video to its label, by stage: medians over clips, from an empty cache, after a warm-up.

python tools/stage_times.py MODEL VIDEOS
"""

import argparse
import os
import shutil
import tempfile
import time
from pathlib import Path

import numpy as np

import slrzoo
from slrzoo.extract.cache import landmark_entries
from slrzoo.extract.recipes import complete
from slrzoo.extract.streams import stream_files
from slrzoo.io.clip import Source
from slrzoo.io.discovery import clips_at
from slrzoo.io.files import cache_folder
from slrzoo.workers import LocalExecutor


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("videos", type=Path)
    parser.add_argument("--clips", type=int, default=7)
    args = parser.parse_args()
    model, found, executor = slrzoo.load(args.model), clips_at(args.videos), LocalExecutor()
    recipes = {**model.recipes, "landmarks": complete(model.reader().recipe)}
    stages = {
        "landmarks": lambda video: list(landmark_entries([Source(video)], recipes["landmarks"], executor))
    }
    for name in model.streams:
        stages[name] = lambda video, name=name: stream_files(name, recipes, [Source(video)], executor)
    stages["the model"] = model.predict  # the earlier stages have filled the cache
    seconds = []
    with tempfile.TemporaryDirectory() as scratch:
        shutil.copytree(cache_folder("models"), Path(scratch, "models"))
        os.environ["SLRZOO_CACHE"] = scratch
        for video in found[:: max(len(found) // (args.clips + 1), 1)][: args.clips + 1]:
            marks = [time.perf_counter()]
            for stage in stages.values():
                stage(video)
                marks.append(time.perf_counter())
            seconds.append([*np.diff(marks), marks[-1] - marks[0]])
    for name, median in zip([*stages, "in all"], np.median(seconds[1:], 0), strict=True):
        print(f"{name}: {median:.2f} s")
    print(f"the first clip, which starts the workers and loads the weights: {seconds[0][-1]:.1f} s")


if __name__ == "__main__":
    main()
