import random

import pytest

from nasx.common.errors import NasxError
from nasx.spec.candidate import Candidate
from nasx.spec.space import load_space
from tests.support.scenes import put


def space_from(tmp_path, vary, **head):
    lines = [f"{key}: {value}\n" for key, value in ({"base": "yoga-n"} | head).items()]
    return load_space(put(tmp_path / "space.yaml", "".join(lines) + f"vary:\n  {vary}\n"))


@pytest.mark.parametrize("name", ["yoga-n", "yoga-s", "yoga-m", "yoga-l"])
def test_yoga_scaling_contains_the_published_models(name):
    space, preset = load_space("yoga_scaling"), Candidate.preset(name)
    point = {"ghost_ratio": 2, "neck.fusion": "iaff"}
    assert all(value in space.vary[axis].choices for axis, value in point.items())
    for axis in ("depth", "width", "image_size"):
        share = space.vary[axis].share(getattr(preset, axis))
        assert 0 <= share <= 1
        point[axis] = space.vary[axis].at(share)
    assert space.candidate(point).key == preset.key


@pytest.mark.parametrize(
    ("vary", "message"),
    [
        ("widht: [0.25]", "unknown key 'widht'. Did you mean 'width'"),
        ("neck.fusoin: [aff]", "Did you mean 'neck.fusion'"),
        ("width: {lwo: 0.1, high: 1}", "Did you mean 'low'"),
        ("width: {low: 1, high: 0.5}", "range is empty"),
        ("width: []", "empty"),
        ("width: 0.5", "goes under 'set'"),
        ("width: {low: 0, high: 1, log: true}", "above 0"),
        ("width: {low: 0,25, high: 1}", "decimals with a point"),
        ("width: [0,25]", "greater than 0"),
        ("recipe.epochs: [5, null]", "every candidate"),
        ("width: [yes]", "true or false"),
        ("width: [.nan]", "finite"),
        ("neck.fusion: [sum]", "'concat', 'aff' or 'iaff'"),
        ("image_size: [10]", "sides from 32 to 4096"),
        ("width: [0.25]\n  width: [0.5]", "line 4: 'width' is given twice"),
        ("width:\xa0[0.25]\n  depth: [1]", "no-break space"),
        ("width: [0.25]\n\tdepth: [1]", "tab"),
        ("width: {choices: [1], when: {depth: 1}}", "not a list of choices above"),
        ("depth: [1]\n  width: {choices: [1], when: {depth: 2}}", "never is"),
    ],
)
def test_a_mistake_is_named(tmp_path, vary, message):
    with pytest.raises(NasxError, match=message):
        space_from(tmp_path, vary)


def test_conditional_axes_and_fixed_values(tmp_path):
    vary = "ghost_ratio: [1, 2]\n  neck.ghost_ratio: {low: 1, high: 3, when: {ghost_ratio: 2}}"
    space = space_from(tmp_path, vary, set="{recipe: {learning_rate: 1e-3}}")
    rng = random.Random(0)
    points = {tuple(space.draw(rng).values()) for _ in range(100)}
    assert points == {(1,), (2, 1), (2, 2), (2, 3)}
    assert space.candidate({}).recipe.learning_rate == 0.001


def test_numbers_that_yaml_reads_as_text_are_numbers(tmp_path):
    space = space_from(tmp_path, "recipe.learning_rate: {low: 1e-3, high: 1e-1, log: true}")
    assert space.vary["recipe.learning_rate"].at(0.5) == 0.01


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_windows_files_read_the_same(tmp_path, encoding):
    text = "base: yoga-n\nvary:\n  width: [0.25, 0.5]\n"
    saved = put(tmp_path / "a.yaml", text.replace("\n", "\r\n").encode(encoding))
    assert load_space(saved) == load_space(put(tmp_path / "b.yaml", text))


def test_yaml_past_the_limits_is_refused(tmp_path):
    levels = [f"a{i + 1}: &a{i + 1} [{', '.join([f'*a{i}'] * 9)}]\n" for i in range(12)]
    with pytest.raises(NasxError, match="expands past"):
        load_space(put(tmp_path / "bomb.yaml", "a0: &a0 [x]\n" + "".join(levels)))
    with pytest.raises(NasxError, match="past the limit of 1 MB"):
        load_space(put(tmp_path / "big.yaml", "#" * 2_000_000))


def test_a_candidate_is_the_network_it_builds():
    base = Candidate.preset("yoga-n")
    assert base.changed({"width": 0.332}).key == base.key
    assert base.changed({"neck.ghost_ratio": 2}).key == base.key
    for change in ({"width": 0.4}, {"neck.ghost_ratio": 1}, {"recipe.learning_rate": 0.1}):
        assert base.changed(change).key != base.key


@pytest.mark.parametrize(
    ("size", "aspect", "wanted"),
    [
        (640, 16 / 9, (640, 384)),
        (160, 0.75, (128, 160)),
        (64, 50, (64, 32)),
        ("96x64", 1, (96, 64)),
    ],
)
def test_the_short_side_follows_the_data(size, aspect, wanted):
    assert Candidate(image_size=size).shaped(aspect).input_wh == wanted
