import os
import shutil
import subprocess

import numpy as np
import pytest

import slrzoo
from slrzoo.extract.landmarks import LandmarkReader
from slrzoo.io.clip import Source
from slrzoo.io.files import file_hash
from slrzoo.io.landmarks import read_landmarks
from tests.helpers import (
    COMMAND,
    SHORT,
    decode,
    encode,
    landmarks,
    metrics,
    numbered,
    rows,
    wait_for,
    write_rows,
)

pytestmark = pytest.mark.usefixtures("mediapipe")


@pytest.fixture
def video(real_data):
    return real_data / "wlasl100_test_videos/videos/00625.mp4"


@pytest.fixture
def short_cuts(video, tmp_path):
    """A dataset of six three-frame cuts."""
    cuts = [
        {"path": video, "label": "ab"[n % 2], "signer": n // 2, "start": n / 5, "end": n / 5 + 0.12}
        for n in range(6)
    ]
    (tmp_path / "data").mkdir()
    return write_rows(tmp_path / "data/manifest.csv", cuts).parent


@pytest.mark.parametrize("engine", ["batched", "mediapipe"])
def test_landmarks_match_the_reference_and_the_terminal_stays_quiet(
    video, real_data, tmp_path, empty_cache, engine
):
    done = subprocess.run(
        [*COMMAND, "extract", video, "--engine", engine, "--out", tmp_path / "out"],
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    assert not any(noise in done.stderr for noise in ("W0000", "I0000", "XNNPACK", "absl", "Warning"))
    ours, theirs = (
        landmarks(tmp_path / "out/00625.npz"),
        landmarks(real_data / "wlasl100/landmarks/00625.npz"),
    )
    pixels = np.linalg.norm((ours - theirs)[..., :2], axis=2) * 256
    assert np.nanmedian(pixels) < 1 and np.nanmedian(pixels[:, 501:]) < 1


def test_portrait_landscape_and_a_turned_phone_give_one_pose(video, tmp_path):
    frames = np.array(decode(video)[12:16])
    tall, wide = (
        np.pad(frames, [(0, 0), *pads, (0, 0)]) for pads in ([(96, 96), (0, 0)], [(0, 0), (96, 96)])
    )
    paths = [encode(tmp_path / "tall.mp4", tall), encode(tmp_path / "wide.mp4", wide)]
    paths.append(encode(tmp_path / "turned.mp4", np.rot90(tall, 1, (1, 2)), rotation=-90))
    poses = []
    for clip in LandmarkReader().read_all([Source(path) for path in paths]):
        points = clip.landmarks[-1, [0, 11, 12, 13, 14], :2]
        poses.append((points - points[1]) / np.linalg.norm(points[1] - points[2]))
    assert np.abs(poses[1:] - poses[0]).mean() < 0.05


def test_fit_test_and_predict_take_videos_and_extract_once(
    cli, real_data, bundle, tmp_path, empty_cache, monkeypatch
):
    root = tmp_path / "karsl"
    for folder in (f"01/{split}/{sign}" for split in ("train", "test") for sign in ("0071", "0072")):
        for path in sorted((real_data / "karsl6" / folder).iterdir())[: 1 + ("train" in folder)]:
            encode(root / folder / path.name, decode(path)[6:10])
    shutil.copy(real_data / "karsl6/KARSL-100_Labels.xlsx", root)
    (root / "01/train/0071/empty.mp4").touch()
    (root / "01/train/0071/page.mp4").write_text("<!DOCTYPE html><html>Not found</html>")
    encode(root / "01/test/0072/blank.mp4", numbered(3))
    arguments = ["fit", "--config", "karsl100", *SHORT, "--data.root", root, "--data.engine", "mediapipe"]

    out, err = cli(*arguments, "--out", tmp_path / "run")
    for cause in (
        "empty.mp4: the file is empty",
        "page.mp4: it is a web page",
        "blank.mp4: no signer was found",
    ):
        assert cause in err
    assert "3 unusable clips" in out and "Extracting landmarks from 9 of 9" in err
    assert {row["label"] for row in rows(tmp_path / "run/predictions.csv")} == {"Skeleton", "skull"}
    assert "Extracting" not in cli(*arguments, "--out", tmp_path / "again").err
    assert cli("test", tmp_path / "run", "--json").json[0]["test"] == metrics(tmp_path / "run")["test"]

    other = ["--config", "karsl100", "--data.root", root, "--data.engine", "batched", "--json"]
    assert cli("test", tmp_path / "run", *other).json[0]["protocol"] == "official"  # it knows its clips still

    # The recipe, not today's setting, chooses the weights.
    assert slrzoo.load(tmp_path / "run").recipes["landmarks"]["weights"] == file_hash(bundle)
    (tmp_path / "other.task").write_text("other")
    monkeypatch.setenv("SLRZOO_HOLISTIC_MODEL", str(tmp_path / "other.task"))
    shutil.rmtree(empty_cache / "landmarks")
    row = rows(tmp_path / "run/predictions.csv")[0]
    predict = ["predict", tmp_path / "run", root / row["path"], "--json"]
    (answer,) = cli(*predict, "--engine", "mediapipe").json
    assert answer["confidence"] == pytest.approx(float(row["confidence"]), abs=1e-4)
    shutil.rmtree(empty_cache)
    assert "trained with the MediaPipe" in cli.error(*predict, "--engine", "mediapipe")
    assert cli(*predict).json[0]["confidence"] == pytest.approx(answer["confidence"], abs=0.1)


def test_a_blank_video_gets_no_label(cli, exported, tmp_path):
    output = cli("predict", exported, encode(tmp_path / "blank.mp4", numbered(4)), status=2)
    assert "blank.mp4: no signer was found" in output.err and not output.out


@pytest.mark.parametrize("form", ["npz", "csv"])
def test_an_extracted_dataset_is_a_dataset(cli, short_cuts, video, tmp_path, form):
    cli("extract", short_cuts, "--out", tmp_path / "out", "--format", form)
    listed = rows(tmp_path / "out/manifest.csv")
    assert len({row["path"] for row in listed}) == 6 and list(listed[0]) == ["path", "label", "signer"]
    written = read_landmarks(Source(tmp_path / "out" / listed[2]["path"]))
    whole = LandmarkReader().read(Source(video, None, 0.52)).landmarks
    np.testing.assert_allclose(written.landmarks, whole[10:], atol=1e-3)
    assert written.times == pytest.approx([0.4, 0.44, 0.48])
    assert "6 clips" in cli("inspect", tmp_path / "out", "--out", tmp_path / "page.html").out


def test_extract_never_replaces_other_files(cli, short_cuts, tmp_path):
    assert "lies inside" in cli.error("extract", short_cuts, "--out", short_cuts)
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine/manifest.csv").write_text("mine")
    assert "did not come from these inputs" in cli.error("extract", short_cuts, "--out", tmp_path / "mine")
    assert (tmp_path / "mine/manifest.csv").read_text() == "mine"


def test_a_killed_extraction_goes_on_even_twice_at_once(video, tmp_path, empty_cache):
    frames, short_cuts = decode(video), tmp_path / "clips"
    for n in range(6):
        encode(short_cuts / f"{n}.mp4", frames[5 * n : 5 * n + 3])

    def start(out):
        return subprocess.Popen(
            [*COMMAND, "extract", short_cuts, "--workers", "1", "--out", tmp_path / out],
            stderr=subprocess.PIPE,
        )

    with start("a") as first:
        done = wait_for(lambda: list(empty_cache.glob("landmarks/*/[!.]*.npz")), first)[0]
        first.kill()
    stamp = done.stat().st_mtime_ns
    with start("a") as again, start("b") as other:
        assert (again.wait(), other.wait()) == (0, 0)
    assert done.stat().st_mtime_ns == stamp
    assert len(list(empty_cache.glob("landmarks/*/[!.]*.npz"))) == 6
    for path in (tmp_path / "a").glob("[!.]*.npz"):
        np.testing.assert_array_equal(landmarks(path), landmarks(tmp_path / "b" / path.name))


def test_the_cache_follows_content_cut_and_settings(video, tmp_path, empty_cache):
    def entries_after(path, end=0.08, **recipe):
        LandmarkReader(recipe=recipe).read(Source(path, None, end))
        return len(list(empty_cache.glob("landmarks/*/*.npz")))

    copy = shutil.copyfile(video, tmp_path / "copy.mp4")
    assert [
        entries_after(video),
        entries_after(copy),
        entries_after(copy, 0.12),
        entries_after(copy, max_side=128),
    ] == [1, 1, 2, 3]
    encode(copy, decode(video)[10:13])
    assert entries_after(copy) == 4


def test_a_missing_library_or_bundle_gives_one_message(cli, video, tmp_path, empty_cache, monkeypatch):
    (tmp_path / "mediapipe.py").write_text("raise OSError('libEGL.so.1: cannot open shared object file')")
    environment = {**os.environ, "PYTHONPATH": str(tmp_path)}
    arguments = [
        "extract",
        video,
        video.with_name("00634.mp4"),
        "--engine",
        "mediapipe",
        "--out",
        tmp_path / "out",
    ]
    done = subprocess.run([*COMMAND, *arguments], env=environment, capture_output=True, text=True)
    assert (done.returncode, done.stderr.count("apt-get install libegl1")) == (
        2,
        1,
    ) and "Traceback" not in done.stderr
    monkeypatch.setenv("SLRZOO_HOLISTIC_MODEL", str(tmp_path / "gone.task"))
    assert "SLRZOO_HOLISTIC_MODEL names" in cli.error(*arguments)
    monkeypatch.setenv("SLRZOO_HOLISTIC_MODEL", str(tmp_path / "mediapipe.py"))
    assert "refused the model bundle" in cli.error(*arguments)


def test_inspect_draws_over_a_folder_of_frames(cli, real_data, tmp_path):
    (folder,) = (real_data / "formats/karsl_frames/02/test/0071").iterdir()
    assert "body: found in 100%" in cli("inspect", folder, "--out", tmp_path / "drawn.mp4").out
    frames = decode(tmp_path / "drawn.mp4")
    orange = np.abs(frames[9].astype(int) - (255, 127, 14)).max(2) < 70
    assert len(frames) == 18 and orange[:, :128].sum() > 20


def test_a_dataset_works_once_a_broken_decoder_is_mended(cli, short_cuts, tmp_path, empty_cache, monkeypatch):
    (tmp_path / "sitecustomize.py").write_text("import av\nav.open = lambda file: None")
    arguments = ["inspect", short_cuts, "--out", tmp_path / "page.html"]
    with monkeypatch.context() as broken:
        broken.setenv("PYTHONPATH", str(tmp_path))  # for the workers
        said = cli.error(*arguments)
    assert "A library failed" in said and "unexpected keyword argument" in said
    assert "6 clips" in cli(*arguments).out
