import pickle

import pytest
from support import REFERENCE, random_problem

from dsprt_env import TASKS, Problem


def test_tasks_are_the_reference_ones():
    assert dict(TASKS) == {name: Problem(**entry["problem"]) for name, entry in REFERENCE.items()}


@pytest.mark.parametrize("seed", range(30))
def test_problems_are_values(seed):
    problem = random_problem(seed)
    for twin in (Problem.from_json(problem.to_json()), pickle.loads(pickle.dumps(problem))):
        assert twin == problem and hash(twin) == hash(problem)
    assert problem.replace(prior=0.01) != problem
    with pytest.raises(ValueError, match="frozen"):
        problem.prior = 0.1


def test_belief_is_bayes_rule():
    problem = Problem(q0=0.2, q1=0.4, prior=0.35)
    if_1, if_0 = 0.35 * 0.4**2 * 0.6**3, 0.65 * 0.2**2 * 0.8**3
    assert problem.belief(5, 2) == pytest.approx(if_1 / (if_0 + if_1))
    assert Problem(q0=0, q1=0.5).belief(1000, 1) == 1


def nested(depth):
    deadline = {"kind": "none"}
    for _ in range(depth):
        deadline = {"kind": "mixture", "weights": [1], "components": [deadline]}
    return deadline


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"q0": float("nan")}, "q0 must be a probability"),
        ({"prior": 1.5}, "prior must be a probability"),
        ({"q0": 0.55}, "q0 and q1 must differ"),
        ({"time_cost": 0}, "time_cost must be a number from"),
        ({"deadline_cost": -1}, "deadline_cost must be a number from 0"),
        ({"timecost": 1}, "unknown keyword 'timecost'.*time_cost"),
        ({"deadline": {"kind": "gamma", "mean": 4, "std": 0}}, "std must be a number from"),
        ({"deadline": {"kind": "gamma", "mean": 4}}, "std is required"),
        ({"deadline": "gamma:mean=1e12,std=1"}, "mean must be a number from 0.001 to 1,000,000"),
        ({"deadline": "table:pmf=[0.5,0.4]"}, "pmf must sum to 1"),
        ({"deadline": "table:pmf=[1.5,-0.5]"}, "pmf must be"),
        ({"deadline": "uniform:low=5,high=4"}, "low must be at most high"),
        ({"deadline": "fixed:time=2.5"}, "time must be a whole number"),
        ({"deadline": "weibull"}, "unknown kind 'weibull'.*gamma"),
        ({"deadline": "gamma:mean"}, "write it like"),
        ({"deadline": nested(1000)}, "nested at most 8"),
    ],
)
def test_bad_fields_get_one_line(fields, words):
    with pytest.raises(ValueError, match=words) as caught:
        Problem(**fields)
    assert "\n" not in str(caught.value)
