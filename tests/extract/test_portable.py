import numpy as np
import pytest

from slrzoo.extract.batched.cpu import CpuBackend
from slrzoo.extract.batched.networks import NETWORKS, converted
from slrzoo.extract.batched.portable import PortableBackend
from tests.helpers import decode


@pytest.mark.parametrize("network", ["pose_detector", "pose"])
def test_onnx_runtime_agrees_with_openvino_and_opencv(networks, real_data, network):
    frame = decode(real_data / "wlasl100_test_videos/videos/00625.mp4")[12][:, 20:]
    # Turned and over the frame's edge; then inside it.
    matrices = np.array([[[1.2, 0.2, -60], [-0.2, 1.2, 10]], [[0.7, 0, 30], [0, 0.7, 5]]])
    matrices[..., :2] *= 256 / NETWORKS[network].side
    outputs = []
    for backend in (PortableBackend(converted()), CpuBackend(converted(), reduced=False)):
        backend.show([frame])
        outputs.append(backend.run(network, np.zeros(2, int), matrices)[0])
    assert np.median(np.abs(outputs[0] - outputs[1])) < 0.01 * np.abs(outputs[1]).mean()
