import pytest

from slrzoo import UserError
from slrzoo.datasets import Corpus
from slrzoo.io.elan import Annotation, list_elan, write_elan

SLOTS = {"t1": 1000, "t2": None, "t3": None, "t4": 4000, "t5": 5000, "t6": 6000}


def aligned(name, first, last, text):
    inner = f'ANNOTATION_ID="{name}" TIME_SLOT_REF1="{first}" TIME_SLOT_REF2="{last}"'
    return annotation("ALIGNABLE", inner, text)


def referring(name, parent, text, previous=None):
    inner = f'ANNOTATION_ID="{name}" ANNOTATION_REF="{parent}"' + f' PREVIOUS_ANNOTATION="{previous}"' * bool(
        previous
    )
    return annotation("REF", inner, text)


def annotation(kind, attributes, text):
    value = f"<ANNOTATION_VALUE>{text}</ANNOTATION_VALUE>"
    return f"<ANNOTATION><{kind}_ANNOTATION {attributes}>{value}</{kind}_ANNOTATION></ANNOTATION>"


def document(link="talk.mp4", origin=0, units="milliseconds"):
    slots = "".join(
        f'<TIME_SLOT TIME_SLOT_ID="{name}"' + f' TIME_VALUE="{value}"' * bool(value) + "/>"
        for name, value in SLOTS.items()
    )
    return f"""<ANNOTATION_DOCUMENT><HEADER TIME_UNITS="{units}">
    <MEDIA_DESCRIPTOR MEDIA_URL="file:///{link}" MIME_TYPE="video/mp4" TIME_ORIGIN="{origin}"/></HEADER>
    <TIME_ORDER>{slots}</TIME_ORDER>
    <TIER TIER_ID="phrase" PARTICIPANT="Ana">
    {aligned("p1", "t1", "t4", "one")}{aligned("p2", "t5", "t6", "")}</TIER>
    <TIER TIER_ID="Gebärde" PARENT_REF="phrase">
    {aligned("g2", "t2", "t3", "B")}{aligned("g1", "t1", "t2", "A")}{aligned("g3", "t3", "t4", "C")}</TIER>
    <TIER TIER_ID="parts" PARENT_REF="Gebärde">
    {referring("r2", "g2", "y", "r1")}{referring("r1", "g2", "x")}{referring("r3", "g3", "z")}</TIER>
    </ANNOTATION_DOCUMENT>"""


def corpus(folder, text=None, recording="talk.mp4"):
    (folder / recording).parent.mkdir(parents=True, exist_ok=True)
    (folder / recording).touch()
    (folder / "talk.eaf").write_text(text or document(), encoding="utf-8")
    return folder


def cuts(root, tier):
    return list(list_elan(root, tier)[["label", "start", "end"]].itertuples(index=False))


def test_unaligned_slots_and_reference_tiers_divide_their_parents(tmp_path):
    assert cuts(corpus(tmp_path), "phrase") == [("one", 1, 4)]
    assert cuts(tmp_path, "Geba\u0308rde") == [("A", 1, 2), ("B", 2, 3), ("C", 3, 4)]
    assert cuts(tmp_path, "parts") == [("x", 2, 2.5), ("y", 2.5, 3), ("z", 3, 4)]
    assert set(list_elan(tmp_path, "parts")["signer"]) == {"Ana"}


def test_a_linked_recording_has_its_offset_and_frames_are_a_unit(tmp_path):
    corpus(tmp_path, document("C:/old%20disk/camera%202.mp4", 500, "PAL-frames"), "videos/camera 2.mp4")
    (tmp_path / "talk.txt").touch()
    assert cuts(tmp_path, "phrase") == [("one", 40.5, 160.5)]
    assert list_elan(tmp_path, "phrase")["path"].tolist() == ["videos/camera 2.mp4"]


def test_with_no_tier_or_a_wrong_one_the_tiers_are_listed(tmp_path):
    with pytest.raises(UserError, match=r"Gebärde \(3 annotations\)"):
        _ = Corpus(str(corpus(tmp_path))).listed
    with pytest.raises(UserError, match="Did you mean 'phrase'"):
        list_elan(tmp_path, "phrases")


def test_a_file_opens_no_other(tmp_path):
    (tmp_path / "outside.mp4").touch()
    root = corpus(tmp_path / "corpus", document(f"{tmp_path}/outside.mp4"), "unrelated.mp4")
    with pytest.raises(UserError, match="No recording goes with"):
        list_elan(root, "phrase")
    entity = f'<!DOCTYPE a [<!ENTITY e SYSTEM "{(tmp_path / "outside.mp4").as_uri()}">]>'
    with pytest.raises(UserError, match="DOCTYPE"):
        list_elan(corpus(root, entity + document().replace("one", "&e;")), "phrase")


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("</TIME_ORDER>", ""),
        ('REF2="t4"', 'REF2="t9"'),
        ('"1000"', '"soon"'),
        ('PARENT_REF="phrase"', 'PARENT_REF="parts"'),
    ],
)
def test_a_damaged_file_is_named(tmp_path, old, new):
    with pytest.raises(UserError, match=r"talk\.eaf is not a valid ELAN file"):
        list_elan(corpus(tmp_path, document().replace(old, new)), "parts")


def test_what_is_written_reads_back(tmp_path):
    signs = [Annotation("مرحبا", 0, 0.48), Annotation("<a> & b", 3600.001, 3601.5)]
    (video := tmp_path / "درس 1.mp4").touch()
    write_elan(tmp_path / "out/signs.eaf", video, signs)
    assert cuts(tmp_path, "slrzoo") == signs and set(list_elan(tmp_path, "slrzoo")["path"]) == {video.name}


def test_a_real_corpus_is_a_dataset(real_data):
    clips = Corpus(str(real_data / "dgs"), tier="Lexem_Gebärde_r_A").listed
    assert clips["path"].nunique() == 3 and (clips["end"] - clips["start"]).median() == pytest.approx(0.18)
    assert list_elan(real_data / "dgs", "Lexeme_Sign_r_A")["start"].equals(clips["start"])
