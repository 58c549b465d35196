import ctypes.util
import os
import sys
from pathlib import Path

import pytest
from hypothesis import settings

from tests.helpers import SHORT, Cli

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")

# Test workers already fill the cores.
os.environ.setdefault("OMP_NUM_THREADS", "1")


@pytest.fixture(scope="session", autouse=True)
def private_environment(tmp_path_factory):
    """No test touches the user's cache or W&B account."""
    home = tmp_path_factory.mktemp("home")
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("WANDB_")]:
            patch.delenv(name)
        for name in ("SLRZOO_CACHE", "NETRC", *(f"WANDB_{kind}_DIR" for kind in ("CONFIG", "CACHE", "DATA"))):
            patch.setenv(name, str(home / name.lower()))
        # A test that forgets its local weights must fail, not download.
        for name in ("HOLISTIC_MODEL", "MEDIAPIPE_WHEEL", "I3D_WEIGHTS", "RAFT_WEIGHTS"):
            patch.setenv(f"SLRZOO_{name}", str(home / "no-such-file"))
        patch.setenv("SLRZOO_DEVICE", "cpu-fp32")  # the same landmarks on every machine
        patch.setenv("WANDB_BASE_URL", "http://127.0.0.1:9")
        yield


@pytest.fixture(autouse=True)
def seeded():
    """A test draws the same numbers whichever tests ran before it."""
    if torch := sys.modules.get("torch"):
        torch.manual_seed(0)


@pytest.fixture(autouse=True)
def nothing_said_yet():
    from slrzoo.io.placement import say_once

    say_once.cache_clear()


@pytest.fixture(scope="session")
def cli():
    return Cli()


@pytest.fixture(scope="session")
def real_data():
    default = Path(__file__).parents[2] / "shared" / "data"
    folder = Path(os.environ.get("SLRZOO_TEST_DATA", default)).resolve()
    if not folder.is_dir():
        assert not os.environ.get("CI"), f"CI needs the real data, and there is none at {folder}"
        pytest.skip(f"no real data at {folder}; set SLRZOO_TEST_DATA")
    return folder


@pytest.fixture(scope="session")
def bundle(real_data):
    """The real MediaPipe, with a local model bundle."""
    for library in ("EGL", "GLESv2", "GL", "glib-2.0") if sys.platform == "linux" else ():
        if not ctypes.util.find_library(library):
            pytest.skip(f"MediaPipe needs the system library lib{library}")
    return real_data / "models/holistic_landmarker.task"


@pytest.fixture(scope="session")
def wheel():
    if not (found := sorted(Path(sys.prefix).glob("networks/mediapipe-*.whl"))):
        pytest.skip("the batched engine's networks are not here; `make test` fetches them")
    return found[0]


@pytest.fixture
def networks(wheel, monkeypatch):
    monkeypatch.setenv("SLRZOO_MEDIAPIPE_WHEEL", str(wheel))


@pytest.fixture
def mediapipe(bundle, networks, monkeypatch):
    """Both engines."""
    monkeypatch.setenv("SLRZOO_HOLISTIC_MODEL", str(bundle))


@pytest.fixture(scope="session")
def resnet_file(tmp_path_factory):
    """timm's ResNet-50 with random weights."""
    import timm
    import torch
    from safetensors.torch import save_file

    torch.manual_seed(0)
    state = timm.create_model("resnet50").state_dict()
    for name, values in state.items():
        if name.endswith(("bn3.weight", "running_mean", "bias")):
            values.uniform_(0, 0.2)
    save_file(state, path := tmp_path_factory.mktemp("resnet") / "model.safetensors")
    return path


@pytest.fixture
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("SLRZOO_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture(scope="session")
def synthetic(tmp_path_factory):
    """4 signs x 6 signers x 2 clips. Tests must not change it."""
    from slrzoo.datasets.synthetic import write_synthetic

    return write_synthetic(tmp_path_factory.mktemp("synthetic"), signs=4, signers=6, repeats=2)


@pytest.fixture(scope="session")
def run(cli, synthetic, tmp_path_factory):
    """A finished run on the synthetic data. Tests must not change it."""
    folder = tmp_path_factory.mktemp("run") / "run"
    cli("fit", *SHORT, "--data.root", synthetic, "--trainer.max_epochs", 6, "--out", folder)
    return folder


@pytest.fixture(scope="session")
def exported(cli, run, tmp_path_factory):
    path = tmp_path_factory.mktemp("exported") / "model.onnx"
    cli("export", run, "--out", path)
    return path
