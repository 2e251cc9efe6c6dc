from dsprt_baselines.evaluation import Evaluation, evaluate
from dsprt_baselines.oracle import Oracle, solve
from dsprt_baselines.policies import BeliefPolicy, NotExactError
from dsprt_baselines.rules import RULES, ThresholdRule, classical_rules, tuned_rule
