"""Recorded trials held against the optimum, for each player and for the group."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dsprt_baselines.optimum.horizon import TooLargeError
from dsprt_baselines.optimum.oracle import solve
from dsprt_baselines.policies.envs import Task, as_problem
from dsprt_baselines.recorded.checks import common_problem, refuse_impossible
from dsprt_baselines.recorded.fit import MIN_TRIALS_TO_FIT, PlayerFit, fit_player
from dsprt_baselines.recorded.likelihood import ActionCounts
from dsprt_baselines.recorded.players import by_player
from dsprt_baselines.recorded.sources import TrialSource, read_trials
from dsprt_baselines.recorded.trials import RecordedTrial
from dsprt_baselines.scoring.estimates import Estimate, score_trials
from dsprt_baselines.scoring.thresholds import Thresholds
from dsprt_env import Outcome, Problem
from dsprt_env.support.arrays import Floats
from dsprt_env.support.progress import with_progress

GROUP = "everyone"
MAX_PLAYERS = 20_000
SUMMARY_FIELDS = (
    *("player", "trials", "loss", "optimal_loss", "regret", "regret_stderr", "luck"),
    *("too_early", "too_late", "wrong_side", "timeouts", "mean_time"),
)
_ROUNDING = 0.0051  # a spreadsheet may keep only two decimals
_LEAST_HAZARD = 1e-6  # below it, a timeout is more likely a fault of the file


class PlayerAnalysis:
    """One player's trials. All costs are means per trial.

    Attributes:
        player: The player's name.
        trials: How many trials they played.
        timeouts: How many of those missed the deadline.
        mean_time: The mean number of waits.
        loss: What the trials cost. It is `optimal_loss` + `regret` + `luck`. Where a trial does
            not give its `hypothesis`, an answer costs its chance of being wrong.
        optimal_loss: What the optimal policy loses on average.
        regret: What the player's actions cost on average, against the best ones. It is
            `too_early` + `too_late` + `wrong_side`.
        luck: The rest of the loss. Below zero, the player was lucky.
        regrets: Each trial's regret.
        losses: Each trial's loss.
        beliefs: The belief in hypothesis 1 at the end of each trial.
        records: The trials as they were read.
        estimate: The same result as `simulate` gives, which the plots take.
    """

    def __init__(self, player: str, problem: Problem, records: Sequence[RecordedTrial]) -> None:
        self.player, self.problem, self.records = player, problem, records
        self.trials = len(records)
        # A trial that was cut off has the actions of one whose last wait brought no sample.
        samples = [each.samples[:-1] if each.cut_off else each.samples for each in records]
        choices = [each.choice for each in records]
        self.estimate: Estimate = score_trials(player, problem, samples, choices)
        self.regrets: Floats = self.estimate.regrets
        ones = np.array([np.count_nonzero(each.samples) for each in records])
        self.beliefs = problem.belief(np.array([len(each.samples) for each in records]), ones)
        self.losses = _losses(problem, records, self.beliefs)
        self.loss, self.optimal_loss = float(self.losses.mean()), solve(problem).loss
        self.regret = self.estimate.regret
        self.luck = self.loss - self.optimal_loss - self.regret
        parts = self.estimate.breakdown
        self.too_early, self.too_late = parts.too_early, parts.too_late
        self.wrong_side = parts.wrong_side
        self.timeouts = sum(each.timed_out for each in records)
        self.mean_time = sum(each.waits for each in records) / self.trials

    @cached_property
    def regret_stderr(self) -> float | None:
        """The standard error of `regret`, or None after a single trial.

        Players who were dealt the same trial of a game had the same luck in it, so their plays of
        it count together, as one cluster.
        """
        clusters: dict[object, float] = {}
        for index, (record, regret) in enumerate(zip(self.records, self.regrets, strict=True)):
            key = record.deal or index
            clusters[key] = clusters.get(key, 0.0) + regret - self.regret
        if (count := len(clusters)) < 2:
            return None
        return math.sqrt(sum(x * x for x in clusters.values()) * count / (count - 1)) / self.trials

    @property
    def regret_interval(self) -> tuple[float, float]:
        """A 95% interval that, unlike the standard error, allows for mistakes not yet seen."""
        low, high = self.estimate.regret_interval
        margin = 1.96 * (self.regret_stderr or 0.0)  # the wider, if many shared the same trials
        return max(min(low, self.regret - margin), 0.0), max(high, self.regret + margin)

    @property
    def thresholds(self) -> Thresholds:
        """The boundary that was fitted to the player's stops, with its 95% band."""
        return self.estimate.thresholds

    @property
    def fit(self) -> PlayerFit | None:
        """The problem for which this player would be optimal, or None: see `why_no_fit`."""
        return self._fit if isinstance(self._fit, PlayerFit) else None

    @property
    def why_no_fit(self) -> str | None:
        return self._fit if isinstance(self._fit, str) else None

    def summary(self) -> dict[str, object]:
        """The figures, ready for JSON."""
        figures = {name: getattr(self, name) for name in SUMMARY_FIELDS}
        return {
            **figures,
            "regret_interval": self.regret_interval,
            "fit": self.fit and self.fit.summary(),
            "why_no_fit": self.why_no_fit,
        }

    def __repr__(self) -> str:
        return (
            f"PlayerAnalysis({self.player!r}, trials={self.trials}, loss={self.loss:.4g}, "
            f"regret={self.regret:.4g}, luck={self.luck:.4g})"
        )

    @cached_property
    def _fit(self) -> PlayerFit | str:
        if self.trials < MIN_TRIALS_TO_FIT:
            return f"too few trials: a fit needs {MIN_TRIALS_TO_FIT}"
        visits = self.estimate.visits
        counts = np.rint(visits.flows * self.trials)
        try:
            return fit_player(self.problem, ActionCounts(visits.time, visits.ones, counts))
        except TooLargeError as error:
            return str(error)


@dataclass(frozen=True, eq=False)
class Analysis:
    """The result of `analyse`. `analysis["p1"]` is the player of that name.

    Attributes:
        players: Each player, in the order in which they first appear.
        group: All the trials together, as if one person had played them. If there is only one
            player, it is that player.
        notes: What was left out or looked wrong, in sentences.
    """

    problem: Problem
    players: tuple[PlayerAnalysis, ...]
    group: PlayerAnalysis
    notes: tuple[str, ...]

    def __getitem__(self, player: str) -> PlayerAnalysis:
        return {each.player: each for each in self.players}[player]

    def __iter__(self) -> Iterator[PlayerAnalysis]:
        return iter(self.players)

    def summary(self) -> dict[str, object]:
        """The figures, ready for JSON."""
        return {
            "problem": self.problem.model_dump(mode="json"),
            "players": [each.summary() for each in self.players],
            "group": self.group.summary(),
            "notes": list(self.notes),
        }


def analyse(trials: TrialSource, task: Task | None = None) -> Analysis:
    """Score recorded trials against the optimum, and fit each player who has enough of them.

    Args:
        trials: Rows, a data frame, a dict of columns, or the paths of CSV files or of folders of
            them. A row has `samples`, as a list or as spaced text, and `choice`: 0, 1, or None or
            empty for a timeout. It may have `player`, the true `hypothesis` and `problem`.
        task: A `Problem`, a task's name or an env. It may be left out if the trials name theirs.

    Returns:
        The figures of each player and of the group.

    Raises:
        ValueError: A trial cannot be read or cannot have happened, or the trials are of different
            problems. The message names the file and the row.

    Example:
        >>> rows = [{"samples": "1 1 0 1", "choice": 1}, {"samples": [], "choice": 0}]
        >>> player = analyse(rows, "easy").group
        >>> player.trials, round(player.regret, 3), player.why_no_fit
        (2, 0.175, 'too few trials: a fit needs 50')
    """
    recording = read_trials(trials)
    records, notes = recording.trials, recording.notes
    problem = common_problem(records, None if task is None else as_problem(task))
    if recording.blank and problem.deadline.hazards(0, 1)[0] > _LEAST_HAZARD:
        records = sorted([*records, *recording.blank], key=lambda each: each.place.order)
        notes.append(
            f"Rows with no samples and no choice count as timeouts on the first wait: "
            f"{len(recording.blank)}, from {recording.blank[0].place}."
        )
    refuse_impossible(records, problem)
    named, more_notes = by_player(records)
    if len(named) > MAX_PLAYERS:
        raise TooLargeError(
            f"the trials name {len(named):,} players, and the limit is {MAX_PLAYERS:,}: "
            "check that the column `player` holds names, not numbers of trials"
        )
    names = with_progress(list(named), "scoring players")
    players = tuple(PlayerAnalysis(name, problem, named[name]) for name in names)
    everyone = [each for own in named.values() for each in own]
    name = GROUP
    while name in named:  # a player may have typed that name
        name += " together"
    group = players[0] if len(players) == 1 else PlayerAnalysis(name, problem, everyone)
    return Analysis(problem, players, group, (*notes, *more_notes, *_doubts(group)))


def _losses(problem: Problem, records: Sequence[RecordedTrial], beliefs: Floats) -> Floats:
    choice = np.array([each.choice for each in records], np.float64)  # None becomes NaN
    truth = np.array([each.hypothesis for each in records], np.float64)
    wrong = np.nan_to_num(abs(choice - np.where(np.isnan(truth), beliefs, truth)))
    waits, timed_out = np.array([(each.waits, each.timed_out) for each in records]).T
    outcome_if_right = np.where(timed_out, Outcome.TIMED_OUT, Outcome.CORRECT)
    return np.asarray(problem.episode_cost(waits, outcome_if_right) + wrong)


def _doubts(group: PlayerAnalysis) -> Iterator[str]:
    differing = [
        record.place
        for record, regret in zip(group.records, group.regrets, strict=True)
        if record.stated_regret is not None and abs(record.stated_regret - regret) > _ROUNDING
    ]
    if differing:
        yield (
            f"The regret that the game saved differs from the one found here in {len(differing)} "
            f"of {group.trials} trials, from {differing[0]}. The game was played on another "
            "task, or its file was edited."
        )
    timeouts = [each for each in group.records if each.timed_out]
    hazards = group.problem.deadline.hazards(0, max((each.waits for each in timeouts), default=0))
    if odd := [each.place for each in timeouts if hazards[each.waits - 1] < _LEAST_HAZARD]:
        yield (
            f"An empty choice is a timeout, but in {len(odd)} of {group.trials} trials, from "
            f"{odd[0]}, the deadline had less than one chance in a million of coming then."
        )
    if any(each.hypothesis is None and each.choice is not None for each in group.records):
        yield (
            "Where a trial does not give the true hypothesis, the loss counts the answer's chance "
            "of being wrong."
        )
