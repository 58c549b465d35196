"""Top-1 on a dataset's test clips when they are changed in ways that keep their meaning.

python tools/robustness.py DIR MODEL...
"""

import argparse

import numpy as np

import slrzoo
from slrzoo.data import SignData
from slrzoo.layouts import Layout


def changes(layout: Layout, rate: int) -> dict:
    random = np.random.default_rng(0)
    other_side = layout.indices(layout.mirrored[name] for name in layout.points)

    def slowed(clip):
        between = (clip[:-1] + clip[1:]) / 2
        frames = clip.repeat(2, 0)
        frames[1:-1:2] = np.where(np.isnan(between), clip[:-1], between)
        return frames

    def rested(clip):
        """The first and last poses, held with a tracker's jitter."""
        before, after = (pose + random.normal(0, 0.002, (rate, *pose.shape)) for pose in (clip[0], clip[-1]))
        return np.concatenate([before, clip, after])

    return {
        "as they are": lambda clip: clip,
        "mirrored": lambda clip: clip[:, other_side] * [-1, 1, 1] + np.array([1, 0, 0]),
        "shifted": lambda clip: clip + np.array([0.3, -0.2, 0]),
        "scaled": lambda clip: clip * 0.6,
        "half speed": slowed,
        "double speed": lambda clip: clip[::2],
        "a second of rest": rested,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("root")
    parser.add_argument("models", nargs="+", help="their scores are averaged")
    parser.add_argument("--rate", type=int, default=25, help="the clips' frames a second")
    args = parser.parse_args()
    data, models = SignData(args.root), list(map(slrzoo.load, args.models))
    tested = data.clips_in("test")
    clips = [data.reader.read(data.sources[row]).landmarks for row in tested.index]
    print(f"{len(clips)} test clips, protocol {data.protocol}")
    for name, change in changes(data.layout, args.rate).items():
        changed = list(map(change, clips))
        scores = [
            np.mean([model.predict(clip).label for clip in changed] == tested["label"]) for model in models
        ]
        print(f"{name}: {np.mean(scores):.3f} ({', '.join(f'{score:.3f}' for score in scores)})")


if __name__ == "__main__":
    main()
