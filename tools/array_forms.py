"""How often WLASL100's validation clips keep the clean file's label in each array form, with no setting.

python -m tools.array_forms WLASL100
"""

import sys
from pathlib import Path

import numpy as np

import slrzoo
from slrzoo.io.clip_table import list_clips, sources
from slrzoo.io.landmarks import read_each
from slrzoo.io.numpy_files import clip_from_array
from slrzoo.layouts import HOLISTIC
from tests.io.signers import PARTS, arranged

FORMS = [(False, form) for form in ("xy", "xyz", "tutorial")] + [
    (True, form) for form in ("xy", "xyz", "by axis", "tutorial", "xyzv")
]

if __name__ == "__main__":
    root, model, random = Path(sys.argv[1]), slrzoo.load("wlasl100"), np.random.default_rng(0)
    clips = list(read_each(sources(root, list_clips(root).query("split == 'val'"))))
    clean = [model.predict(clip).label for clip in clips]
    print("width  form  points in place  same label")
    for with_face, form in FORMS:
        placed, same = [], []
        for clip, label in zip(clips, clean, strict=True):
            order = random.permutation([part for part in PARTS if with_face or part != "face"]).tolist()
            array = np.nan_to_num(arranged(clip.landmarks, order, form))
            found, kept = (
                clip_from_array(array).in_layout(HOLISTIC),
                np.concatenate([PARTS[p] for p in order]),
            )
            placed.append(np.array_equal(found.landmarks[:, kept, :2], clip.landmarks[:, kept, :2], True))
            same.append(model.predict(array).label == label)
        print(array.shape[1], form, f"{np.mean(placed):.3f}", f"{np.mean(same):.3f}", sep="\t")
