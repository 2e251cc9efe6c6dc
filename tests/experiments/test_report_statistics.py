import numpy as np
import pytest
from scipy import stats

from dsprt_experiments.report import statistics


@pytest.mark.parametrize(
    ("tasks", "seeds"), [(1, 3), (1, 5), (2, 3), (3, 8), (9, 5), (7, 1), (2, 300)]
)
def test_against_scipy(tasks, seeds):
    ours, theirs = np.random.default_rng(seeds).random((2, tasks, seeds))
    mean = statistics.interquartile_mean(list(ours))
    assert mean.value == pytest.approx(stats.trim_mean(ours, 0.25, axis=None), abs=1e-12)
    wins = stats.mannwhitneyu(ours, theirs, axis=1).statistic.mean() / seeds**2
    chance = statistics.probability_of_improvement(list(ours), list(theirs))
    assert chance.value == pytest.approx(wins)
    share = statistics.performance_profile(list(ours), np.array([0.5]))[0]
    assert share == pytest.approx((ours > 0.5).mean())
    assert (mean.bounds is None) == (chance.bounds is None) == (seeds == 1)


def test_of_three_runs_none_is_dropped():
    mean = statistics.interquartile_mean([np.array([0.99, 0.98, 0])])
    assert mean.value == pytest.approx(0.657, abs=5e-4)


def test_the_interval_is_a_stratified_bootstrap():
    random = np.random.default_rng(0)
    scores = random.random((3, 7))
    resampled = stats.bootstrap(
        tuple(scores),
        lambda *tasks, axis: stats.trim_mean(np.concatenate(tasks, axis), 0.25, axis),
        method="percentile",
        rng=random,
    )
    bounds = statistics.interquartile_mean(list(scores)).bounds
    assert bounds == pytest.approx(tuple(resampled.confidence_interval), abs=0.02)


def test_tasks_weigh_the_same_whatever_their_seeds():
    assert statistics.interquartile_mean([np.zeros(2), np.ones(10)]).value == pytest.approx(0.5)


@pytest.mark.parametrize("seed", range(4))
def test_luck_on_one_task_is_the_exact_rank_test(seed):
    random = np.random.default_rng(seed)
    ours, theirs = random.random(3 + seed) + 0.4, random.random(5)
    exact = stats.mannwhitneyu(ours, theirs, method="exact").pvalue
    assert statistics.chance_by_luck([ours], [theirs]) == pytest.approx(exact, abs=0.02)


def test_equal_agents_differ_no_more_than_1_time_in_20():
    pairs = np.random.default_rng(0).random((600, 2, 3, 3))
    alarms = [statistics.chance_by_luck(list(a), list(b)) < 0.05 for a, b in pairs]
    assert 0.005 < np.mean(alarms) < 0.065
