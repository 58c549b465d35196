"""KArSL: 502 Arabic signs by three signers (Sidig et al., 2021)."""

from pathlib import Path
from typing import Any, Literal

from slrzoo.datasets.kinect_corpus import KinectCorpus
from slrzoo.io.tables import read_table

_SUBSETS = {100: range(71, 171), 190: range(1, 191), 502: range(1, 503)}


class KArSL(KinectCorpus):
    """Videos, folders of frames or skeletons, named by the label sheet."""

    expected_layout = "DIR/<signer>/<train|test>/<SignID>/<clip>, with KARSL-502_Labels.xlsx in DIR"
    homepage = "https://github.com/Hamzah-Luqman/KArSL"

    def __init__(
        self,
        signs: Literal[100, 190, 502] = 502,
        language: Literal["english", "arabic"] = "english",
        **kwargs: Any,
    ) -> None:
        """
        Args:
            signs: The subset: ids 71 to 170, 1 to 190, or all.
            language: Which of the sheet's names are the labels.
        """
        super().__init__(**kwargs)
        self.ids, self.column = _SUBSETS[signs], f"Sign-{language.title()}"

    def class_names(self, root: Path) -> dict[int, str]:
        names: dict[int, str] = {}
        for path in reversed(self.label_files(root, r"karsl.*labels.*\.(xlsx|csv)")):
            sheet = read_table(path, ["SignID", self.column])
            rows = zip(sheet.required("SignID"), sheet.required(self.column), strict=True)
            names |= {
                int(float(number)): name for number, name in rows if number.removesuffix(".0").isdecimal()
            }
        return names
