"""Write landmarks as CSV: a row a frame, and columns `<point>_x`, `<point>_y` and `<point>_z`."""

from pathlib import Path

import numpy as np

from slrzoo.io.clip import Clip
from slrzoo.io.tables import write_table


def write_csv(path: Path, clip: Clip) -> None:
    frames, columns = len(clip.landmarks), {}
    if clip.times is not None:
        columns["time"] = clip.times
    if size := clip.frame_size or clip.stated_size:
        columns["frame_width"], columns["frame_height"] = (np.full(frames, side) for side in size)
    if clip.origin:
        columns["slrzoo_origin"] = np.full(frames, clip.origin, object)
    if clip.several_signers:
        columns["several_signers"] = np.ones(frames, int)
    layout = clip.own_layout()
    # A column of zeros would pass for depth.
    axes = "xy" if layout.name.endswith("without depth") else "xyz"
    for point, name in enumerate(layout.points):
        columns |= {f"{name}_{axis}": clip.landmarks[:, point, index] for index, axis in enumerate(axes)}
        if clip.visibility is not None and not np.isnan(clip.visibility[:, point]).all():
            columns[f"{name}_visibility"] = clip.visibility[:, point]
    write_table(path, list(columns), zip(*columns.values(), strict=True))
