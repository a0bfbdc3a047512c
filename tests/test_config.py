import pytest

from annmark import InputError, Sweep
from annmark.catalog.folders import Catalog
from annmark.studies.plan import plan


def cells_of(tmp_path, text):
    (tmp_path / "sweep.yml").write_text(text)
    sweep = Sweep.read(tmp_path / "sweep.yml")
    return plan(Catalog(), sweep.grids(sweep.sources[0]))


def test_a_list_is_an_axis_and_a_list_of_mappings_a_union(tmp_path):
    text = """
    algorithms:
      scann:
        build: {num_leaves: [10, 20], dims_per_block: 2}
        search: [{leaves: 1, reorder: [20, 30]}, {leaves: 5}]
    """
    cells = cells_of(tmp_path, text)
    assert [cell.build["num_leaves"] for cell in cells] == [10, 20]
    assert cells[0].searches == [
        {"leaves": 1, "reorder": 20},
        {"leaves": 1, "reorder": 30},
        {"leaves": 5},
    ]


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60))
THOUSAND = list(range(1, 1001))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("dataset: demo", "unknown field `dataset`"),
        ("k: 1\nk: 2", "stands twice"),
        ("k: [", "line 1"),
        ("", "empty"),
        ("algorithms: {hnswlib: {build: {m: 16}}}", "unknown parameter 'm'"),
        ("algorithms: {hnswlib: {search: {ef: []}}}", "empty"),
        (f"algorithms: {{hnswlib: {{build: {{M: {THOUSAND}, seed: {THOUSAND}}}}}}}", "limit"),
        (BOMB, "limit"),
        ("algorithms: {scann: {build: {soar_lambda: .nan}}}", "finite"),
    ],
    ids=range(9),
)
def test_a_bad_config_is_refused_with_its_cause(tmp_path, text, cause):
    with pytest.raises(InputError, match=cause):
        cells_of(tmp_path, text)


def test_every_bundled_config_is_valid():
    for path in Catalog().glob("configs/*.yml"):
        sweep = Sweep.read(path.stem)
        assert all(plan(Catalog(), sweep.grids(source)) for source in sweep.sources)
