import contextlib
import csv
import io
import json
import struct
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

import av
import numpy as np

from slrzoo.cli import main
from slrzoo.presets import presets, read_yaml

COMMAND = [sys.executable, "-m", "slrzoo"]
TINY = ["--data.batch_size", "16", "--data.min_batches", "8", "--trainer.max_epochs", "2"]
SHORT = ["--config", "gru_small", *TINY]
LANDMARK_PRESETS = [
    name
    for name, path in presets("model").items()
    if not read_yaml(path)["model"]["class_path"].endswith(("I3D", "Fusion", "AttentionLSTM", "VideoLSTM"))
]


class Output(NamedTuple):
    out: str
    err: str

    @property
    def json(self):
        return [json.loads(line) for line in self.out.splitlines()]


class Cli:
    """The real entry point, in this process so that torch is imported once."""

    def __call__(self, *args, status=0):
        out, err = io.StringIO(), io.StringIO()
        with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
            try:
                code = main([str(arg) for arg in args])
            except SystemExit as exit:
                code = exit.code or 0
        assert code == status, err.getvalue()
        return Output(out.getvalue(), err.getvalue())

    def error(self, *args):
        message = self(*args, status=2).err
        assert "Traceback" not in message
        return message


def metrics(folder):
    return json.loads((folder / "metrics.json").read_text())


def rows(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def write_rows(path, records):
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, records[0])
        writer.writeheader()
        writer.writerows(records)
    return path


def absolute_rows(root):
    return [{**row, "path": str(root / row["path"])} for row in rows(root / "manifest.csv")]


def landmarks(path):
    with np.load(path) as content:
        return content["landmarks"].astype(np.float32)


def padded(clips, filler=np.nan):
    batch = np.full((len(clips), max(map(len, clips)), *clips[0].shape[1:]), filler, np.float32)
    for row, clip in zip(batch, clips, strict=True):
        row[: len(clip)] = clip
    return batch, np.array([len(clip) for clip in clips])


def encode(path, frames, rate=25, codec="libx264", times=None, rotation=0, mirrored=False, options=None):
    """Write RGB frames as a video, at `rate` or at the given times."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(path), "w", options=options) as container:
        stream = container.add_stream(
            codec, rate=1000 if times else rate, options={"crf": "12"} if codec == "libx264" else {}
        )
        stream.height, stream.width = frames[0].shape[:2]
        stream.pix_fmt = {"gif": "rgb8", "mjpeg": "yuvj420p"}.get(codec, "yuv420p")
        if rotation or mirrored:
            stream.set_display_rotation(rotation, hflip=mirrored)
        for number, pixels in enumerate(frames):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(pixels), "rgb24")
            frame.pts = round(times[number] * 1000) if times else number
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def decode(path):
    with av.open(str(path)) as container:
        return [frame.to_ndarray(format="rgb24") for frame in container.decode(video=0)]


def numbered(count, height=48, width=64):
    """Frames whose grey level is twice their number."""
    return [np.full((height, width, 3), 2 * number, np.uint8) for number in range(count)]


def wait_for(condition, process, seconds=240):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert process.poll() is None, "the command ended first"
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return found


def modules_imported_by(*args):
    done = subprocess.run(
        [sys.executable, "-X", "importtime", *COMMAND[1:], *map(str, args)], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return {line.split("|")[-1].strip().split(".")[0] for line in done.stderr.splitlines()}


def _wandb_records(path):
    """A .wandb file is a LevelDB log of protobuf records, after a 7-byte header."""
    from wandb.proto.wandb_internal_pb2 import Record

    data, position, pending = path.read_bytes(), 7, b""
    while position + 7 <= len(data):
        if (room := -position % 32768) < 7 and room:
            position += room
            continue
        _, size, kind = struct.unpack_from("<IHB", data, position)
        pending += data[position + 7 : position + 7 + size]
        position += 7 + size
        if kind in (1, 4):
            yield Record.FromString(pending)
            pending = b""


def wandb_runs(folder):
    """What the real client wrote for each offline run below `folder`."""

    def values(items):
        return {item.key or ".".join(item.nested_key): json.loads(item.value_json) for item in items}

    runs = []
    for path in sorted(Path(folder).glob("**/offline-run-*/*.wandb")):
        run = {"config": {}, "history": [], "summary": {}, "artifacts": [], "files": path.parent / "files"}
        for record in _wandb_records(path):
            kind = record.WhichOneof("record_type")
            if kind == "run":
                run |= {"record": record.run, "config": run["config"] | values(record.run.config.update)}
            elif kind in ("config", "summary"):
                run[kind] |= values(getattr(record, kind).update)
            elif kind == "history":
                run["history"].append({**values(record.history.item), "_step": record.history.step.num})
            elif kind == "artifact":
                run["artifacts"].append(record.artifact)
        runs.append(run)
    return runs


def wandb_table(run, name):
    (path,) = run["files"].glob(f"media/table/{name}*.table.json")
    table = json.loads(path.read_text())
    return [dict(zip(table["columns"], row, strict=True)) for row in table["data"]]


def scores_of(benchmark):
    return [{**row, "train_seconds": None} for row in rows(benchmark / "results.csv")]
