"""A model's answers for held-out clips that are changed, and for people at rest made from those clips.

python tools/robustness.py DIR MODEL [--split val] [--data.layout ...]

The waits and the people at rest are synthetic: a clip's first or last pose, with a tracker's jitter.
"""

import argparse
from collections.abc import Callable

import numpy as np

import slrzoo
from slrzoo.cli.options import corpus
from slrzoo.layouts import Layout

Change = Callable[[np.ndarray], np.ndarray]
random = np.random.default_rng(0)


class Changes:
    def __init__(self, layout: Layout, rate: int) -> None:
        self.layout, self.rate = layout, rate
        self.hands = [layout.indices(hand) for hand in layout.hands]

    def shoulders(self, clip: np.ndarray) -> tuple[np.ndarray, float]:
        places = np.nanmean(clip[:, self.layout.indices(self.layout.shoulders)], 0)
        return places, float(np.linalg.norm(places[0, :2] - places[1, :2]))

    def rest(
        self,
        clip: np.ndarray,
        end: int,
        seconds: float = 2,
        drop: float = 0,
        flicker: bool = False,
        sway: bool = False,
    ) -> np.ndarray:
        """The pose at one `end`, with each hand as last seen there, or `drop` shoulder widths down."""
        pose, (shoulders, width) = clip[end].copy(), self.shoulders(clip)
        (_, up), (_, sign) = self.layout.front_view
        for hand, shoulder in zip(self.hands, shoulders, strict=True):
            if len(seen := clip[np.isfinite(clip[:, hand[0], 0])]):
                pose[hand] = seen[end, hand]
            if drop:
                pose[hand] += (shoulder + shoulders.mean(0)) / 2 - pose[hand].mean(0)
                pose[hand, up] -= sign * drop * width
        frames = pose + random.normal(0, 0.01 * width, (int(seconds * self.rate), *pose.shape))
        phase = np.arange(len(frames))[:, None] / self.rate
        frames[..., 0] += sway * 0.15 * width * np.sin(2 * phase)
        for hand in self.hands:
            frames[:, hand, 0] += sway * 0.05 * width * np.sin(3 * phase)
            frames[np.ix_(random.random(len(frames)) < 0.5 * flicker, hand)] = np.nan
        return frames

    def waited(self, seconds: float, **kind: float) -> Change:
        return lambda clip: np.concatenate(
            [self.rest(clip, 0, seconds, **kind), clip, self.rest(clip, -1, seconds, **kind)]
        )

    def slowed(self, clip: np.ndarray) -> np.ndarray:
        between, frames = (clip[:-1] + clip[1:]) / 2, clip.repeat(2, 0)
        frames[1:-1:2] = np.where(np.isnan(between), clip[:-1], between)
        return frames

    def signs(self) -> dict[str, Change]:
        other_side = self.layout.indices(self.layout.mirrored[name] for name in self.layout.points)
        return {
            "as they are": lambda clip: clip,
            "mirrored": lambda clip: clip[:, other_side] * [-1, 1, 1] + np.array([1, 0, 0]),
            "shifted": lambda clip: clip + np.array([0.3, -0.2, 0]),
            "scaled": lambda clip: clip * 0.6,
            "half speed": self.slowed,
            "double speed": lambda clip: clip[::2],
            "1 s of rest at each end": self.waited(1),
            "6 s, flickering": self.waited(6, flicker=True),
            "6 s, flickering in the lap": self.waited(6, flicker=True, drop=1.3),
            "6 s, flickering and swaying at the waist": self.waited(6, flicker=True, drop=0.9, sway=True),
        }

    def no_signs(self) -> dict[str, Change]:
        def handless(clip: np.ndarray) -> np.ndarray:
            return np.where(
                np.isin(range(len(self.layout)), np.concatenate(self.hands))[:, None], np.nan, clip
            )

        return {
            "no hands": handless,
            "the first pose": lambda clip: self.rest(clip, 0),
            "the last pose, flickering": lambda clip: self.rest(clip, -1, flicker=True),
            "the first pose, swaying": lambda clip: self.rest(clip, 0, sway=True),
            "hands at the waist, swaying": lambda clip: self.rest(clip, 0, drop=0.9, sway=True),
            "hands in the lap, flickering": lambda clip: self.rest(clip, 0, drop=1.3, flicker=True),
        }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("root")
    parser.add_argument("model")
    parser.add_argument("--split", default="test")
    parser.add_argument("--rate", type=int, default=25, help="the clips' frames a second")
    args, settings = parser.parse_known_args()
    data, model = corpus(args.root, settings).open(), slrzoo.load(args.model)
    chosen, changes = data.clips_in(args.split), Changes(data.layout, args.rate)
    clips = [data.clip(row).landmarks for row in chosen.index]
    print(f"{len(clips)} {args.split} clips, protocol {data.splitter.protocol}")
    for name, change in (changes.signs() | (no_signs := changes.no_signs())).items():
        answers = [next(model.predict_all([change(clip)])) for clip in clips]
        right = np.mean([getattr(answer, "label", None) for answer in answers] == chosen["label"])
        sure = np.mean([getattr(answer, "sure", False) for answer in answers])
        print(f"{name}: sure {sure:.3f}" + f", top-1 {right:.3f}" * (name not in no_signs), flush=True)


if __name__ == "__main__":
    main()
