"""Which moment a bisect checks next."""

import math
import random

from turnback.engine.trials.bisect_halving import allowance, next_to_check


def narrowed(total, edges, broken, untestable=()):
    good, bad, left, checked, skipped = 0, total - 1, allowance(total), [], set()
    while (at := next_to_check(good, bad, edges, skipped, left)) is not None:
        checked.append(at)
        if at in untestable:
            skipped.add(at)
        else:
            good, bad, left = (good, at, left - 1) if at >= broken else (at, bad, left - 1)
    return good, bad, checked


def test_with_both_ends_and_the_last_question_it_takes_at_most_log2_plus_five():
    chance = random.Random(1)
    for _ in range(150):
        sizes = [chance.choice([1, 1, 2, 3, 5, 9, 17, 33]) for _ in range(chance.randint(1, 9))]
        edges, total = {sum(sizes[:n]) for n in range(len(sizes) + 1)}, sum(sizes) + 1
        for broken in range(1, total):
            good, bad, checked = narrowed(total, edges, broken)
            assert (good, bad) == (broken - 1, broken)
            assert len(checked) + 3 <= math.log2(total) + 5, (sizes, broken)


def test_it_looks_inside_a_turn_last():
    assert narrowed(13, {0, 3, 11, 12}, broken=9)[2] == [3, 11, 7, 9, 8]


def test_a_stretch_that_cannot_be_tested_is_left_quickly():
    good, bad, checked = narrowed(200, range(200), broken=20, untestable=range(60, 140))
    assert (good, bad) == (19, 20)
    assert len(checked) < 12
