"""The exact optimum, the classical rules, and the tools that measure a policy against them."""

from dsprt_baselines.diagnosis import Breakdown, Diagnosis, diagnose
from dsprt_baselines.evaluation import Evaluation, evaluate
from dsprt_baselines.grid import solve_on_grid
from dsprt_baselines.horizon import TooLargeError
from dsprt_baselines.learned_thresholds import Thresholds
from dsprt_baselines.oracle import Oracle, solve
from dsprt_baselines.policies import BeliefPolicy, NotExactError
from dsprt_baselines.rules import RULES, ThresholdRule, classical_rules, tuned_rule
from dsprt_baselines.simulation import Estimate, simulate
from dsprt_baselines.tabular import transition_table
from dsprt_baselines.wrappers import RegretInfo, VectorRegretInfo

__all__ = [
    "RULES",
    "BeliefPolicy",
    "Breakdown",
    "Diagnosis",
    "Estimate",
    "Evaluation",
    "NotExactError",
    "Oracle",
    "RegretInfo",
    "ThresholdRule",
    "Thresholds",
    "TooLargeError",
    "VectorRegretInfo",
    "classical_rules",
    "diagnose",
    "evaluate",
    "simulate",
    "solve",
    "solve_on_grid",
    "transition_table",
    "tuned_rule",
]
