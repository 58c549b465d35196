import http.server
import os
import subprocess
import sys
import threading
import zipfile
from functools import partial

import numpy as np
import pytest

import slrzoo
from slrzoo.errors import ClipError, UserError
from slrzoo.extract import batched, cache
from slrzoo.extract.batched import cpu, regions
from slrzoo.extract.batched.gpu import TorchBackend
from slrzoo.extract.batched.networks import NETWORKS, converted
from slrzoo.extract.batched.smoothing import OneEuro
from slrzoo.extract.batched.stream import LandmarkStream
from slrzoo.extract.landmarks import LandmarkReader
from slrzoo.extract.recipes import Plan, complete
from slrzoo.io.clip import Source
from slrzoo.workers import LocalExecutor, WorkerDied
from tests.helpers import COMMAND, SHORT, decode, encode, write_rows
from tools.video_parity import compare

pytestmark = pytest.mark.usefixtures("networks")
RECIPE = complete({"engine": "batched"})


@pytest.fixture
def video(real_data):
    return real_data / "wlasl100_test_videos/videos/00625.mp4"


def tracked(sources, slots=1, backend=None, **settings):
    found = dict(
        batched.track_all(
            sources, RECIPE | settings, backend or batched.backend(converted(), "cpu-fp32"), slots
        )
    )
    return [found[number] for number in range(len(sources))]


@pytest.mark.parametrize("name", NETWORKS)
def test_both_runtimes_give_the_tflite_files_outputs(name, wheel, tmp_path):
    network, random = NETWORKS[name], np.random.default_rng(0)
    with zipfile.ZipFile(wheel) as archive:
        path = archive.extract(
            next(p for p in archive.namelist() if p.endswith(f"/{network.file}.tflite")), tmp_path
        )
    pixels = random.integers(0, 256, (network.side, network.side, 3), np.uint8)
    # OpenVINO's own TFLite reader is the reference for the conversion.
    original = cpu.openvino.Core().compile_model(path, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
    expected = original((pixels / 255 * (1 - network.low) + network.low)[None].astype(np.float32))
    for backend in (cpu.CpuBackend(converted(), reduced=False), TorchBackend(converted(), "cpu")):
        backend.show([pixels])
        outputs = backend.run(name, np.array([0]), np.eye(3)[None, :2])
        for found, number in zip(outputs, network.outputs, strict=True):
            found = np.asarray(found).transpose(0, 2, 3, 1) if number == 3 else found
            np.testing.assert_allclose(found.ravel(), expected[number].ravel(), atol=0.05, rtol=2e-3)


def test_parity_with_mediapipe_itself(mediapipe, real_data, video):
    sources = [
        Source(video, 0.3, 1.5),
        *(Source(min(real_data.glob(f"karsl6/{s}/test/0074/*"))) for s in ("01", "03")),
    ]
    ours, theirs = (
        np.concatenate(
            [clip.landmarks for clip in LandmarkReader(recipe={"engine": engine}).read_all(sources)]
        )
        for engine in ("batched", "mediapipe")
    )
    for pixels, agreement in compare(ours, theirs).values():
        assert pixels < 1 and agreement > 0.95


def test_a_clip_does_not_depend_on_its_batch_and_a_broken_file_spares_the_others(video, tmp_path):
    frames = np.array(decode(video)[14:18])
    (tmp_path / "broken.mp4").write_bytes(video.read_bytes()[:3000])
    others = [
        encode(tmp_path / "wide.mp4", np.pad(frames, [(0, 0), (0, 0), (64, 0), (0, 0)])),
        tmp_path / "broken.mp4",
    ]
    sources = [
        Source(video, 0.5, 0.7),
        *map(Source, others),
        Source(encode(tmp_path / "blank.mp4", 0 * frames)),
        Source(video, 0.9, 1),
    ]
    together = tracked(sources, slots=3)
    assert (
        isinstance(together.pop(2), ClipError) and not together[2].present.any() and together[0].present.any()
    )
    for clip, source in zip(together, sources[:2] + sources[3:], strict=True):
        np.testing.assert_allclose(clip.landmarks, tracked([source])[0].landmarks, atol=1e-6)
    # The torch path crops and runs the networks its own way, here on two frame sizes at once.
    in_torch = tracked(sources[:2], 2, TorchBackend(converted(), "cpu"))
    for ours, theirs in zip(in_torch, together, strict=False):
        assert all(
            pixels < 1 and same > 0.85 for pixels, same in compare(ours.landmarks, theirs.landmarks).values()
        )


def test_a_signer_who_enters_late_leaves_and_returns(video, tmp_path):
    signing = np.array(decode(video)[14:17])
    path = encode(tmp_path / "a.mp4", np.concatenate([0 * signing, signing, 0 * signing, signing]))
    (clip,) = tracked([Source(path)])
    assert clip.present.any(1).tolist() == ([False] * 3 + [True] * 3) * 2
    assert compare(clip.landmarks[3:6], clip.landmarks[9:])["body"][0] < 1
    stream = LandmarkStream(rate=None)
    live = [stream(pixels, time)[:, :3] for pixels, time in zip(decode(path), clip.times, strict=True)]
    assert np.isfinite(live).any((1, 2)).tolist() == clip.present.any(1).tolist()
    assert compare(np.array(live), clip.landmarks)["body"][0] < 1
    stream.reset()
    overlapped = [
        points[:, :3] for *_, points in stream.overlapped(zip(clip.times, decode(path), strict=True), 3)
    ]
    np.testing.assert_array_equal(overlapped, live)


def test_only_so_many_clips_are_open_at_once(video, monkeypatch):
    reading, most, read_frames = set(), [], batched.read_frames

    def counted(source, *settings):
        reading.add(source)
        most.append(len(reading))
        yield from read_frames(source, *settings)
        reading.remove(source)

    monkeypatch.setattr(batched, "read_frames", counted)
    monkeypatch.setattr(batched, "_OPEN_PIXELS", 2 * 256 * 256)
    clips = tracked([Source(video, n / 25, n / 25 + 0.07) for n in range(5)], slots=4)
    assert max(most) == 2 and [len(clip.landmarks) for clip in clips] == [2] * 5


def test_a_clip_that_kills_its_worker_spares_its_batch(tmp_path):
    class Fragile:
        def map(self, function, jobs):
            yield from (WorkerDied() if tmp_path / "b" in job.sources else {} for job in jobs)

    lacking = {tmp_path / name: Source(name) for name in "abcd"}
    outcomes = list(cache._outcomes(lacking, RECIPE, Plan(tmp_path, Fragile(), 3)))
    assert [bool(outcome) for outcome in outcomes] == [False, True, False, False]


def test_a_model_that_reads_no_face_extracts_none(cli, video, tmp_path):
    cuts = [{"path": video, "label": "ab"[n % 2], "start": n / 5, "end": n / 5 + 0.1} for n in range(2, 8)]
    data = ["--data.root", write_rows(tmp_path / "clips.csv", cuts)]
    cli("fit", *SHORT, "--model.parts", "[hands,body]", *data, "--out", tmp_path / "run")
    recipe = slrzoo.load(tmp_path / "run").recipes["landmarks"]
    assert "rate" not in recipe
    bare, whole = (
        LandmarkReader(recipe=recipe | {"face": face}).read(Source(video, 0.6, 0.8)).landmarks
        for face in (recipe["face"], True)
    )
    assert np.isnan(bare[:, 33:501]).all() and np.isfinite(whole[:, 33:501]).all()
    np.testing.assert_array_equal(bare[:, 501:], whole[:, 501:])


def test_the_cpu_path_loads_neither_torch_nor_telemetry(video):
    script = (
        "import sys; from slrzoo.extract import batched, recipes; from slrzoo.io.clip import Source\n"
        "sources = [Source(sys.argv[1], 0, 0.05)]\n"
        "list(batched.extract(sources, recipes.complete({}), batched.converted(), 'cpu'))\n"
        "print(*{name.partition('.')[0] for name in sys.modules})"
    )
    loaded = subprocess.run(
        [sys.executable, "-c", script, video], capture_output=True, text=True, check=True
    ).stdout.split()
    assert "openvino" in loaded and not {"torch", "mediapipe", "tensorflow", "openvino_telemetry"} & set(
        loaded
    )


def test_the_wheel_comes_from_the_users_index(wheel, video, tmp_path, empty_cache):
    (tmp_path / "mediapipe").mkdir()
    (tmp_path / "mediapipe" / wheel.name).symlink_to(wheel)
    handler = partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        environment = {k: v for k, v in os.environ.items() if not k.startswith(("PIP_", "SLRZOO_MEDIAPIPE"))}
        environment |= {"PIP_CONFIG_FILE": os.devnull, "PIP_NO_CACHE_DIR": "1", "no_proxy": "127.0.0.1"}

        def extract(index):
            command = [
                *COMMAND,
                "extract",
                encode(tmp_path / "a.mp4", decode(video)[:2]),
                "--out",
                tmp_path / "out",
            ]
            address = {"PIP_INDEX_URL": f"http://127.0.0.1:{server.server_port}/{index}"}
            return subprocess.run(command, env=environment | address, capture_output=True, text=True)

        failed, first, second = extract("empty"), extract(""), extract("empty")
        server.shutdown()
    assert failed.returncode == 2 and "set SLRZOO_MEDIAPIPE_WHEEL" in failed.stderr
    assert first.returncode == 0 and "Downloading mediapipe==0.10.21" in first.stderr
    assert second.returncode == 0 and "Downloading" not in second.stderr


def test_a_folder_replaces_the_wheel_and_is_checked(wheel, tmp_path, empty_cache, monkeypatch):
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(
            tmp_path / "nets", [name for name in archive.namelist() if name.endswith(".tflite")]
        )
    monkeypatch.setenv("SLRZOO_MEDIAPIPE_WHEEL", str(tmp_path / "nets"))
    (face := next(tmp_path.rglob("face_landmark.tflite"))).write_bytes(face.read_bytes()[:-1])
    with pytest.raises(UserError, match=r"face_landmark\.tflite in .* does not have the SHA-256"):
        converted()
    face.unlink()
    with pytest.raises(UserError, match=r"holds no face_landmark\.tflite"):
        converted()


def test_a_crop_and_its_points_by_hand():
    # A quarter turn clockwise puts the crop's top to the frame's right.
    crop = np.array([[100.0, 50, 40, 40, np.pi / 2]])
    found = regions.projected(np.array([[[128.0, 0, 64], [0, 128, 0]]]), crop, 256)
    np.testing.assert_allclose(found, [[[120, 50, 10], [100, 30, 0]]], atol=1e-9)
    np.testing.assert_allclose(regions.grown(crop, 2, 0.1), [[104, 50, 80, 80, np.pi / 2]], atol=1e-9)


def test_smoothing_by_hand():
    smooth, one = OneEuro(1, (1, 1), least_cutoff=1 / (2 * np.pi), beta=0), np.ones(1)
    found = [
        smooth(np.array([0]), np.full((1, 1, 1), value), one, one).item() for value in (4, 8, 8, np.nan, 1)
    ]
    np.testing.assert_allclose(found, [4, 6, 7, np.nan, 1])


@pytest.mark.parametrize(
    ("device", "clips", "gpu_workers", "expected"),
    [
        ("auto", 5000, 0, ("cpu", 8, 1)),
        ("auto", 100, 6, ("cpu", 8, 1)),
        ("auto", 3000, 6, ("cuda", 6, 250)),
        ("cuda", 70, 6, ("cuda", 2, 35)),
        ("cpu-fp32", 5000, 6, ("cpu-fp32", 8, 1)),
    ],
)
def test_a_gpu_is_used_where_it_pays(device, clips, gpu_workers, expected, monkeypatch):
    monkeypatch.setenv("SLRZOO_DEVICE", device)
    monkeypatch.setattr(batched, "_gpu_workers", lambda: gpu_workers)
    plan = batched.plan(RECIPE, clips, LocalExecutor(8))
    assert (plan.device, plan.executor.slots(), plan.clips_a_job) == expected
