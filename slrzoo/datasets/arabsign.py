"""ArabSign: 50 Arabic sentences by six signers (Luqman, 2023). Each sentence is one class."""

from pathlib import Path

from slrzoo.datasets.kinect_corpus import KinectCorpus
from slrzoo.io.tables import read_table


class ArabSign(KinectCorpus):
    """Colour videos or skeletons, labelled by their sentence."""

    expected_layout = (
        "DIR/<RGB|Skeleton>/<signer>/<train|test>/<sentence id>/<clip>, with ArabSignGroundTruth.txt"
    )
    homepage = "https://github.com/Hamzah-Luqman/ArabSign"
    ids = range(1, 51)

    def class_names(self, root: Path) -> dict[int, str]:
        for path in self.label_files(root, r"ArabSignGroundTruth\.(txt|xlsx)"):
            rows = read_table(path, (), encoding="utf-16").rows
            return {
                int(row[0]): " ".join(row[1].split()) for row in rows if len(row) > 1 and row[0].isdecimal()
            }
        return {}
