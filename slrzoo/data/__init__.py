"""DataModules: `SignData` for a folder or manifest, and each corpus of `slrzoo.datasets` as one."""

from slrzoo import datasets
from slrzoo.data.module import SignData


class ArabSign(datasets.ArabSign, SignData): ...


class AslSigns(datasets.AslSigns, SignData): ...


class Concatenated(datasets.Concatenated, SignData): ...


class EthSL(datasets.EthSL, SignData): ...


class KArSL(datasets.KArSL, SignData): ...


class SyntheticSigns(datasets.SyntheticSigns, SignData): ...


class WLASL(datasets.WLASL, SignData): ...
