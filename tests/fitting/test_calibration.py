import numpy as np
import pytest

from edge_ad.fitting.calibration import Peaks, calibrate, replay, upper_limit
from edge_ad.fitting.outliers import find_outliers

NONE = np.empty((0, 4))


def peaks(random, count, excess=0.0):
    """Log-normal peaks that agree in part across the stages."""
    return np.exp(0.1 * random.normal(size=(count, 1)) + 0.05 * random.normal(size=(count, 4)) + excess)


@pytest.mark.parametrize(("count", "rate"), [(30, 0.05), (200, 0.01), (200, 0.1), (1000, 0.002)])
def test_new_good_parts_are_rejected_at_the_rate_asked_for(count, rate):
    random = np.random.default_rng(0)
    rates = [
        (replay(peaks(random, 5000), calibrate(Peaks(peaks(random, count), NONE, NONE), rate))[0] > 1).mean()
        for _ in range(60)
    ]
    assert np.mean(rates) == pytest.approx(rate, rel=0.3)


@pytest.mark.parametrize("seed", range(30))
def test_early_exits_never_overturn_a_verdict_seen_in_fitting(seed):
    random = np.random.default_rng(seed)
    good = peaks(random, int(random.integers(3, 300)))
    planted = peaks(random, 100, random.uniform(0, 0.6, (100, 4)))
    known = peaks(random, int(random.integers(0, 4)), 0.3)
    exits = calibrate(Peaks(good, planted, known), 10 ** random.uniform(-6, -0.4))
    assert all(0 < stage.accept_below < 1 < stage.reject_above for stage in exits[:-1])
    for examples in (good, planted, known):
        assert (replay(examples, exits)[0] > 1)[examples[:, -1] > exits[-1].threshold].all()
    assert (replay(good, exits)[0] <= 1)[good[:, -1] <= exits[-1].threshold].all()


def test_known_defects_lower_the_threshold_and_tighten_the_exits_within_reason():
    good = peaks(np.random.default_rng(0), 300)
    plain = calibrate(Peaks(good, NONE, NONE), 0.01)
    faint = np.array([[0.85, 0.85, 0.9, 0.97 * plain[-1].threshold]])
    assert replay(faint, plain)[0] < 1 < replay(faint, calibrate(Peaks(good, NONE, faint), 0.01))[0]
    for peak in (0.9, 9.0):  # one that cannot be told from good parts, and one that needs no help
        assert calibrate(Peaks(good, NONE, np.full((1, 4), peak)), 0.01)[-1] == plain[-1]


def test_odd_images_are_found_and_barely_move_the_quantile():
    good = peaks(np.random.default_rng(0), 100)
    mixed = np.vstack([good, np.full((3, 4), 5.0)])
    assert np.flatnonzero(find_outliers(mixed[:, -1])).tolist() == [100, 101, 102]
    assert upper_limit(mixed, 0.01) == pytest.approx(upper_limit(good, 0.01), rel=0.05)


def test_the_threshold_makes_room_for_tolerated_changes_only_if_they_need_it():
    random = np.random.default_rng(0)
    good = peaks(random, 300)
    assert calibrate(Peaks(good, NONE, NONE, 1.02), 0.01) == calibrate(Peaks(good, NONE, NONE), 0.01)
    rejected = replay(1.3 * peaks(random, 5000), calibrate(Peaks(good, NONE, NONE, 1.3), 0.01))[0] > 1
    assert rejected.mean() == pytest.approx(0.03, abs=0.02)


def test_a_long_tail_raises_the_threshold_within_reason_unless_the_set_was_dirty():
    good = peaks(np.random.default_rng(0), 200)
    plain = calibrate(Peaks(good, NONE, NONE), 0.01)[-1].threshold
    good[:6] = 1.15 * plain
    followed, dirty = (calibrate(Peaks(good, NONE, NONE, outliers=count), 0.01) for count in (0, 20))
    assert (replay(good, followed)[0] <= 1).all()
    assert (replay(good[:6], dirty)[0] > 1).all()
    good[:6] = 3 * plain
    assert calibrate(Peaks(good, NONE, NONE), 0.01)[-1].threshold < 1.35 * plain


def test_a_few_very_unlike_images_do_not_put_the_threshold_beyond_all_defects():
    good = np.geomspace(0.4, 2.5, 10)[:, None] * np.ones(4)
    assert calibrate(Peaks(good, NONE, NONE), 0.01)[-1].threshold <= 2.5
