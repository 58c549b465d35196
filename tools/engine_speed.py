"""Both landmark engines on the same videos, decoding included, at their own size and remade at 720p.

By default: frames for each CPU-second, in this process. With --gpu: frames a second from videos to cache
entries, with MediaPipe on all cores. Workers are started, and timed apart, on other cuts first.

    python tools/engine_speed.py DIR --clips 12
    python tools/engine_speed.py DIR --clips 48 --gpu
"""

import argparse
import os
import tempfile
import time
from itertools import count, cycle, islice
from pathlib import Path

import cv2
import numpy as np
from video_parity import compare

from slrzoo.extract.batched import DEVICE
from slrzoo.extract.batched.stream import LandmarkStream
from slrzoo.extract.cache import landmark_entries
from slrzoo.extract.recipes import LIVE_RATE, complete, engine
from slrzoo.io.clip import Source
from slrzoo.io.discovery import clips_at
from slrzoo.io.video import read_frames, write_video
from slrzoo.workers import LocalExecutor, cores

# A cut that ends long after its video is all of it, under a cache key of its own.
ENDS = count(10_000)


def at_720p(paths: tuple[Path, Path]) -> Path:
    """Enlarged, with grain so that the decoder has detail to work on."""
    grain = np.random.default_rng(0).normal(0, 2, (7, 720, 1280, 1))

    def enlarged(number: int, pixels: np.ndarray) -> np.ndarray:
        square = np.pad(
            cv2.resize(pixels, (720, 720), interpolation=cv2.INTER_CUBIC),
            ((0, 0), (280, 280), (0, 0)),
            "edge",
        )
        return (square + grain[number % 7]).clip(0, 255).astype(np.uint8)

    write_video(
        paths[1], ((f.time, enlarged(n, f.pixels)) for n, f in enumerate(read_frames(Source(paths[0]))))
    )
    return paths[1]


def for_each_cpu_second(videos: list[Path]) -> None:
    from slrzoo.extract.batched import cpu

    has_bf16 = "BF16" in cpu.openvino.Core().get_property("CPU", "OPTIMIZATION_CAPABILITIES")
    runs = {"mediapipe": ("mediapipe", "cpu", {}), "batched, fp32": ("batched", "cpu-fp32", {})}
    runs |= {"batched, bf16": ("batched", "cpu", {})} if has_bf16 else {}
    runs["batched, fp32, no face"] = ("batched", "cpu-fp32", {"face": False})
    runs["batched, sparse"] = ("batched", "cpu", {"rate": LIVE_RATE})
    seconds, clips = dict.fromkeys(runs, 0.0), {title: [] for title in runs}
    # Clip by clip in turn, so that a busy spell of the machine falls on all alike. The first is a warm-up.
    for number, video in enumerate([videos[0], *videos]):
        for title, (name, device, settings) in runs.items():
            recipe = complete({"engine": name, **settings})
            weights, began = engine(name).plan(recipe, 1, LocalExecutor()).weights, time.process_time()
            ((_, clip),) = engine(name).extract([Source(video)], recipe, weights, device)
            if number:
                seconds[title] += time.process_time() - began
                clips[title].append(clip.landmarks)
    frames = sum(map(len, clips["mediapipe"]))
    for title, spent in seconds.items():
        ratio, parity = seconds["mediapipe"] / spent, agreement(clips[title], clips["mediapipe"])
        print(f"  {title}: {frames / spent:.1f} frames a CPU-second, {ratio:.2f}x{parity}")


def as_a_camera(videos: list[Path]) -> None:
    """The stream that `live` uses, at 640 x 480 and 30 frames a second."""
    stream, frames, spent = LandmarkStream(), 0, 0.0
    for number, video in enumerate([videos[0], *videos]):
        for frame in read_frames(Source(video)):
            pixels = np.pad(cv2.resize(frame.pixels, (480, 480)), ((0, 0), (80, 80), (0, 0)), "edge")
            began, frames = time.process_time(), frames + 1
            stream(pixels, frames / 30)
            spent += time.process_time() - began
        if not number:
            warm_up, spent = frames, 0.0
    print(f"  live: {30 * spent / (frames - warm_up):.2f} of a core")


def agreement(ours: list[np.ndarray], theirs: list[np.ndarray]) -> str:
    pixels, same = compare(np.concatenate(ours), np.concatenate(theirs))["hands"]
    return f"; hands {pixels:.2f} px, {same:.1%} agree"


def with_a_gpu(videos: list[Path], copies: int) -> None:
    os.environ[DEVICE], rates, clips = "cuda", {}, {}
    for name, warm_up, timed in [
        ("mediapipe", cores(), max(len(videos), 3 * cores())),
        ("batched", 64 * cores(), copies),
    ]:
        recipe, spent = complete({"engine": name}), []
        for size, end in [(warm_up, 0.3), (timed, None)]:
            sources = [
                Source(video, None, end + 1e-7 * next(ENDS) if end else next(ENDS))
                for video in islice(cycle(videos), size)
            ]
            began = time.perf_counter()
            entries = list(landmark_entries(sources, recipe, LocalExecutor()))
            spent.append(time.perf_counter() - began)
        clips[name] = [np.load(entry)["landmarks"] for entry in entries[: len(videos)]]
        frames = sum(islice(cycle(map(len, clips[name])), timed))
        rates[name] = frames / spent[1]
        print(
            f"  {name}: {rates[name]:.0f} frames/s on {frames} frames, after {spent[0]:.0f} s of warm-up, "
            f"{rates[name] / rates['mediapipe']:.1f}x{agreement(clips[name], clips['mediapipe'])}"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--clips", type=int, default=12)
    parser.add_argument("--gpu", action="store_true")
    parser.add_argument("--copies", type=int, default=1152, help="clips for the GPU, by repeating the videos")
    parser.add_argument("--sizes", nargs="+", choices=["own", "720p"], default=["own", "720p"])
    args = parser.parse_args()
    found = clips_at(args.folder)
    videos = found[:: max(len(found) // args.clips, 1)][: args.clips]
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["SLRZOO_CACHE"] = scratch
        for size in args.sizes:
            if size == "720p":
                videos = list(
                    LocalExecutor().map(
                        at_720p, [(v, Path(scratch, f"{n}.mp4")) for n, v in enumerate(videos)]
                    )
                )
            print(f"{len(videos)} videos at {size} size, {cores()} cores")
            if args.gpu:
                with_a_gpu(videos, args.copies)
            else:
                for_each_cpu_second(videos)
                if size == "own":
                    as_a_camera(videos)


if __name__ == "__main__":
    main()
