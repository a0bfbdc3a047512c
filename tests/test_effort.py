"""The walk over search settings, on curves that are known functions of the knobs."""

import math
from types import SimpleNamespace

from hypothesis import given, settings
from hypothesis import strategies as st

from annmark.catalog.parameters import Range, Space
from annmark.studies.effort import Walk, near_qps

EFFORT, RERANK = Range(1, 8192, 2), Range(2, 256, 2)


def walk_over(recall, **knobs):
    def probe(search):
        found = SimpleNamespace(value=recall(**search))
        return SimpleNamespace(search=search, recall=found, qps=1e6 / sum(search.values()))

    return Walk(probe, Space(dict.fromkeys(knobs, 10), knobs))


@settings(max_examples=200, derandomize=True, deadline=None)
@given(st.floats(1, 20), st.floats(0.9, 2.5), st.sampled_from([0.5, 0.9, 0.95, 0.99]))
def test_aiming_ends_within_a_twentieth_of_the_least_effort(half, steepness, level):
    def recall(effort):
        return 1 - 1 / (1 + (effort / half) ** steepness)

    walk = walk_over(recall, effort=EFFORT)
    climbed = len(walk.climb(level))
    least = next(effort for effort in range(1, 8193) if recall(effort) >= level - 1e-12)
    assert least <= walk.aim(level).search["effort"] <= math.ceil(1.05 * least)
    assert len(walk.seen) <= climbed + 4


def test_a_level_that_the_curve_levels_off_at_is_still_found_closely():
    walk = walk_over(lambda effort: min(1, effort / 140), effort=EFFORT)
    walk.climb(1)
    assert 140 <= walk.aim(1).search["effort"] <= 146


def test_a_second_knob_is_turned_once_it_holds_the_first_back():
    walk = walk_over(
        lambda effort, rerank: (1 - 1 / (1 + effort / 4)) * (1 - 1 / rerank**2),
        effort=EFFORT,
        rerank=RERANK,
    )
    walk.climb(0.95)
    best = walk.aim(0.95)
    assert best.search["rerank"] in (16, 32)
    assert best.search["effort"] <= 88


@given(st.floats(0.8, 1.25), st.floats(1000, 10_000))
def test_a_setting_just_holds_the_target_though_single_passes_misjudge_speed(error, target):
    walk = walk_over(lambda effort: 1 - 1 / (1 + effort / 20), effort=EFFORT)
    path = walk.climb()
    entries = path + [walk.at(search) for search in near_qps(path, walk.space, target)]
    assert any(target <= error * entry.qps < 1.15 * target for entry in entries)
