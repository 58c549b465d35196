import shutil
import subprocess
import sys

import pytest

from slrzoo.devices import has_gpu_driver
from slrzoo.training.config import parse_config
from slrzoo.training.head_start import _first_videos
from slrzoo.training.run import open_data
from slrzoo.workers import LocalExecutor
from tests.helpers import COMMAND, SHORT


@pytest.fixture
def videos(tmp_path):
    for label in "ab":
        (tmp_path / "videos" / label).mkdir(parents=True)
        (tmp_path / "videos" / label / "1.mp4").touch()
    return tmp_path / "videos"


@pytest.mark.parametrize(
    "settings",
    [
        [],
        ["--config", "gru_small", "--seed", "3"],
        ["--config=conv_transformer_fast", "--model.parts=[hands]"],
        ["--model.init_args.parts", "[hands]", "--data.face", "true", "--data.rate", "8"],
    ],
)
def test_the_guess_is_the_recipe_of_the_run(videos, settings):
    arguments, executor = [f"--data.root={videos}", *settings], LocalExecutor()
    guessed, sources = _first_videos(arguments, executor)
    dataset = open_data(parse_config(arguments), executor)[0].dataset
    assert guessed.reader == dataset.reader and sources == dataset.corpus.sources


@pytest.mark.parametrize(
    "settings", [["--print_config"], ["--data.help"], ["--init=wlasl100"], ["--data.folds=x"]]
)
def test_nothing_is_extracted_where_no_guess_can_be_made(videos, settings):
    assert _first_videos([f"--data.root={videos}", *settings], LocalExecutor()) == (None, [])


@pytest.mark.skipif(has_gpu_driver(), reason="with a GPU, torch is imported first")
def test_videos_are_extracted_before_the_settings_are_parsed(real_data, networks, empty_cache, videos):
    for label, sign in zip("ab", ("0071", "0072"), strict=True):
        shutil.copy(min((real_data / "karsl6/01/test" / sign).iterdir()), videos / label / "1.mp4")
    command = [*COMMAND, "fit", "--data.root", videos, "--model.lrr", "1", "--out", videos.parent / "run"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 2 and done.stderr.startswith("slrzoo: error:") and "lrr" in done.stderr
    assert len(list(empty_cache.glob("landmarks/*/[!.]*.npz"))) >= 1


def test_what_a_fit_imports_and_when(synthetic, tmp_path):
    program = (
        "import sys, slrzoo.cli.fit, slrzoo.training.head_start, slrzoo.training.tracking\n"
        "assert not {'torch', 'scipy', 'matplotlib'} & set(sys.modules)\n"
        "assert slrzoo.cli.main(sys.argv[1:]) == 0\n"
        "assert not {'sklearn', 'xgboost', 'wandb', 'optuna', 'av'} & set(sys.modules)"
    )
    arguments = ["fit", *SHORT, "--data.root", synthetic, "--out", tmp_path]
    subprocess.run([sys.executable, "-c", program, *arguments], check=True)
