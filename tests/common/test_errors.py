import pytest

from nasx.common.errors import suggest
from nasx.spec.candidate import Candidate


@pytest.mark.parametrize("word", ["learning_rate", "recipe.lr", "lr", "recipe.learnig_rate"])
def test_a_dotted_key_is_found_by_its_last_part_or_its_initials(word):
    assert suggest(word, Candidate.paths()) == "Did you mean 'recipe.learning_rate'?"


def test_names_that_are_equally_near_are_all_given():
    hint = suggest("kind", ["neck.kind", "width", "head.kind"])
    assert hint == "Did you mean 'neck.kind' or 'head.kind'?"


def test_only_a_short_list_is_shown_whole():
    assert suggest("zzz", ["fp32", "int8"]) == "Choose from: fp32, int8."
    assert suggest("zzz", Candidate.paths()).count(",") == 2
    assert suggest("zzz", []) == ""
