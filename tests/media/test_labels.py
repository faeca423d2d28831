"""How --save draws labels. abreastoverlay draws the same, as test_plugin.py checks."""

import itertools
import subprocess

import cv2
import numpy as np
import pytest

from cli import kit

LEFT_TO_RIGHT_OVERRIDE, NON_JOINER = "\u202d", "\u200c"


@pytest.fixture
def tag(abreast, detector, tmp_path):
    """Gives the pixels of a tracked object's tag, which is orange."""
    image = kit.save_image(tmp_path / "in.png", np.kron(kit.red_cell(4), np.ones((16, 16, 1), np.uint8)))
    numbers = itertools.count()

    def draw(label):
        labels, saved = tmp_path / "labels.txt", tmp_path / f"{next(numbers)}.png"
        labels.write_text(f"{label}\ngreen\nblue\n")
        abreast("run", detector, image, "--labels", labels, "--track", "--save", saved)
        above = cv2.imread(str(saved))[:255]
        rows, columns = np.nonzero(above.any(axis=2))
        return above[rows.min() :, : columns.max() + 1]

    return draw


@pytest.fixture
def words(case_files):
    lines = (case_files / "pictures" / "labels.txt").read_text().split()
    return dict(zip(("ar", "ja", "he", "hi"), lines, strict=True))


def test_hebrew_runs_from_right_to_left(tag, words):
    np.testing.assert_array_equal(tag(words["he"]), tag(LEFT_TO_RIGHT_OVERRIDE + words["he"][::-1]))


def test_arabic_is_joined(tag, words):
    # Unicode's presentation forms: initial seen, medial yeh, final alef, and isolated reh and teh marbuta.
    np.testing.assert_array_equal(tag(words["ar"]), tag("\ufeb3\ufef4\ufe8e\ufead\ufe93"))
    assert tag(words["ar"]).shape != tag(NON_JOINER.join(words["ar"])).shape


def test_a_script_is_shaped_in_another_font_that_has_it(tag):
    if not subprocess.check_output(["fc-list", ":lang=hi"]):
        pytest.skip("NEEDS A DEVANAGARI FONT, such as those of fonts-noto-core")
    # Ka and ssa form a conjunct, which is narrower than the two apart.
    assert tag("क्ष").shape[1] < tag(f"क्{NON_JOINER}ष").shape[1]


@pytest.mark.parametrize("label", ["מכונית", "سيارة", "a\u2069\u202eb", "a\u2067ב", "<b>a</b> &"])
def test_the_id_and_the_score_end_the_tag_whatever_the_label(tag, label):
    numbers = np.s_[:, -70:]
    np.testing.assert_array_equal(tag(label)[numbers], tag("car")[numbers])


def test_a_label_is_not_markup(tag):
    assert tag("<i>car</i>").shape[1] > tag("car").shape[1] + 40
