"""Copy a Holistic bundle with another pose network. Google's has the lite one, and so must a fair baseline.

python tools/lite_bundle.py holistic_landmarker.task pose_lite.tflite lite.task
"""

import argparse
import zipfile
from pathlib import Path


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("bundle", "pose", "out"):
        parser.add_argument(name, type=Path)
    args = parser.parse_args()
    with zipfile.ZipFile(args.bundle) as bundle, zipfile.ZipFile(args.out, "x") as out:
        for name in bundle.namelist():
            is_pose = name == "pose_landmarks_detector.tflite"
            out.writestr(name, args.pose.read_bytes() if is_pose else bundle.read(name))


if __name__ == "__main__":
    main()
