"""The report's answer, in sentences made from the data."""

from collections.abc import Sequence

from dsprt_env.support.progress import with_progress
from dsprt_experiments.report import references
from dsprt_experiments.report.introduction import REGRET
from dsprt_experiments.report.ranking import Ranking, Standing, duel
from dsprt_experiments.report.references import Reference
from dsprt_experiments.report.results import lost_runs_text
from dsprt_experiments.report.statistics import is_less
from dsprt_experiments.report.wording import (
    count,
    listing,
    regret_text,
    score_text,
    strong,
    two_digits,
)

_MOST_NAMED = 3  # of the user's agents, in sentences about each
_SCORE = "A score of 1 is the optimal policy's, and 0 is that of choosing at once."
_HOLDS = ": luck would give one as large less than 1 time in 20"
_ASSISTED = "Assisted agents may use the task's model, while model-free ones only play."


def findings(rankings: Sequence[Ranking]) -> list[str]:
    """Paragraphs: the first ranking in full, and each other one briefly."""
    writer, paragraphs = _Writer(), []
    for ranking in rankings:
        if not ranking.standings:
            paragraphs.append([f"No agent finished enough runs {ranking.when} to have a result."])
        elif not ranking.budget:
            paragraphs.append(writer.unranked(ranking))
        else:
            is_first = ranking is rankings[0]
            paragraphs += [writer.places(ranking)] if is_first else []
            paragraphs.append(writer.leaders(ranking, briefly=not is_first))
        if ranking is rankings[0] and ranking.leader:
            paragraphs += [_against_references(ranking, ranking.leader), _along_series(ranking)]
    return [" ".join(sentences) for sentences in paragraphs if sentences]


class _Writer:
    """Remembers which terms it has defined."""

    def __init__(self) -> None:
        self._said: set[str] = set()

    def places(self, ranking: Ranking) -> list[str]:
        """Where the user's agents come among the published ones."""
        sentences = []
        ours = [each for each in ranking.standings if not each.entrant.published]
        for standing in ours[:_MOST_NAMED]:
            rivals = ranking.on_track(standing.entrant.track)
            if not (published := [each for each in rivals if each.entrant.published]):
                continue
            chance, bounds = duel(standing, published[0]).chance
            spread = f" (95% interval {bounds[0]:.2f} to {bounds[1]:.2f})" if bounds else ""
            own, figures = standing.shortfall.value, [each.shortfall.value for each in rivals]
            ahead = sum(is_less(each, own) for each in figures)
            verb = (
                "shares" if sum(not is_less(own, each) for each in figures) > ahead + 1 else "takes"
            )
            sentences += [
                f"{_name(standing)} {verb} place {ahead + 1} of {len(rivals)} among the "
                f"{_kind(ranking, standing.entrant.track)}s {ranking.when},",
                f"with {_result(ranking, standing)}.",
                *self._unit(ranking),
                f"A run of it beats one of {published[0].entrant.name}, the best of the published,",
                f"with probability {chance:.2f}{spread}.",
            ]
        return sentences

    def leaders(self, ranking: Ranking, briefly: bool) -> list[str]:
        """The best of each track, and which of its leads hold."""
        sentences: list[str] = []
        for track in ("model-free", "assisted"):
            if not (standings := ranking.on_track(track)):
                continue
            best, field = standings[0], count(len(standings), _kind(ranking, track))
            level = [each for each in standings if each is best or ranking.is_best(each)]
            if len(level) > 1:
                claim = f"{listing(map(_name, level))} are level as the best of {field}, with"
            elif len(standings) > 1:
                claim = f"{_name(best)} is the best of {field}, with"
            else:
                claim = "the assisted agent " * (track == "assisted") + f"{_name(best)} has"
            opening = "Meanwhile" if sentences else f"{ranking.when.capitalize()} of training,"
            sentences += [f"{opening} {claim} {_result(ranking, best, briefly)}."]
            sentences += self._leads(best, standings[len(level) :]) + self._unit(ranking)
            sentences += self._once(_ASSISTED) if track == "assisted" else []
        if absent := [each.name for each in ranking.left_out if each in ranking.results.own]:
            sentences.append(
                f"For want of runs on these tasks, the ranking omits {listing(absent, 4)}."
            )
        return sentences

    def unranked(self, ranking: Ranking) -> list[str]:
        names = [_name(each) for each in ranking.standings]
        first, *others = sorted(ranking.standings, key=lambda each: each.shortfall.value)
        results = f"It has {_result(ranking, first)}."
        if others:
            results = (
                f"Their results run from {_result(ranking, first)}, for {first.entrant.name}, to "
                f"{_figure(ranking, others[-1].shortfall.value)}, for {others[-1].entrant.name}."
            )
        return [
            f"The training steps of {listing(names, 6)} were not counted, so "
            f"{'they are' if others else 'it is'} shown but not ranked.",
            results,
            *self._unit(ranking),
        ]

    def _leads(self, best: Standing, others: Sequence[Standing]) -> list[str]:
        compared = with_progress(others, "comparing agents")
        duels = {each.entrant.name: duel(best, each) for each in compared}
        sure = [name for name, each in duels.items() if each.lead_holds]
        unsure = [name for name in duels if name not in sure]
        sentences = []
        if sure:
            rivals = "all the others" if len(sure) > 2 and not unsure else listing(sure, 4)
            sentences.append(f"The lead over {rivals} holds{''.join(self._once(_HOLDS))}.")
        if unsure:
            sentences.append(f"The lead over {listing(unsure, 4)} may be luck.")
        return sentences

    def _unit(self, ranking: Ranking) -> list[str]:
        return self._once(_SCORE if ranking.is_aggregate else REGRET)

    def _once(self, text: str) -> list[str]:
        is_new = text not in self._said
        self._said.add(text)
        return [text] * is_new


def _against_references(ranking: Ranking, best: Standing) -> list[str]:
    """How far the best agent is from the optimum, from the best rule and, if behind, the next."""
    sentences = _against_optimum(ranking, best)
    available = [each.name for each, _ in ranking.references]
    for index, (rule, theirs) in enumerate(ranking.best_rules):
        opening = f"The next, {strong(rule.name)}, {references.RULE_DEFINITIONS[rule.name]}. It has"
        unit = "score" if ranking.is_aggregate else "regret"
        sentences += [
            opening if index else references.about_rule(rule.name, available),
            f"a {unit} of {_figure(ranking, theirs)}: {_verdict(ranking, best, rule, theirs)}.",
        ]
        if best.shortfall.value <= theirs:
            break
    return sentences


def _against_optimum(ranking: Ranking, best: Standing) -> list[str]:
    name, own, gain = best.entrant.name, best.shortfall.value, ranking.tasks[0].gain
    if own <= 0:
        always = not any(each.regrets.any() for each in best.attempts)
        return [f"{name} plays as well as the optimum in {'every run' if always else 'most runs'}."]
    if gain is None:
        return ["Choosing at once is optimal here."]
    share = own if ranking.is_aggregate else own / gain
    gap = f"falls short of the optimum by {two_digits(100 * share)}% of what there is to gain"
    return [f"{name} {gap if share < 1 else 'does no better than choosing at once'}."]


def _verdict(ranking: Ranking, best: Standing, rule: Reference, theirs: float) -> str:
    name, own = best.entrant.name, best.shortfall.value
    if not is_less(min(own, theirs), max(own, theirs)):
        verdict = f"{name} is level with it"
    elif min(own, theirs) < 1e-7:  # a ratio of such figures would be noise
        verdict = f"{name} is {'ahead of' if own < theirs else 'behind'} it"
    else:
        ratio = two_digits(max(own, theirs) / min(own, theirs))
        distance = f"{ratio} times {'closer to' if own < theirs else 'as far from'}"
        verdict = f"{name} is {'about as far from' if ratio == '1' else distance} the optimum"
    if not ranking.is_aggregate:
        return verdict
    pairs = zip(best.attempts, rule.regrets, strict=True)
    wins = sum(is_less(each.median, regret) for each, regret in pairs)
    return f"{verdict}, and beats the rule on {wins or 'none'} of the {len(ranking.tasks)} tasks"


def _along_series(ranking: Ranking) -> list[str]:
    """What becomes of the first agents from one end of each series to the other."""
    sentences, results = [], ranking.results
    for name, parameter, values in results.series_at(ranking.budget):
        first, *_, last = values
        start, end = (results.on_task(task, ranking.budget) for task in (first, last))
        changes = [
            f"from {regret_text(start[each].median)} to {regret_text(end[each].median)} "
            f"for {each.name}"
            for each in ranking.entrants
            if each in results.own and all(each in on and on[each].runs for on in (start, end))
        ]
        if changes:
            sentences.append(
                f"In the series {name}, as {parameter} goes from {values[first]} "
                f"to {values[last]}, the regret goes {listing(changes[:_MOST_NAMED])}."
            )
    return sentences


def _kind(ranking: Ranking, track: str) -> str:
    """The track is named only where there is another to tell it from."""
    return f"{track} agent" if ranking.on_track("assisted") else "agent"


def _name(standing: Standing) -> str:
    lost = lost_runs_text(standing.attempts)
    return strong(standing.entrant.name) + f" ({lost})" * bool(lost)


def _figure(ranking: Ranking, shortfall: float) -> str:
    return score_text(1 - shortfall) if ranking.is_aggregate else regret_text(shortfall)


def _result(ranking: Ranking, standing: Standing, briefly: bool = False) -> str:
    value, bounds = standing.shortfall
    figure = "about " * any(each.simulated for each in standing.attempts) + strong(
        _figure(ranking, value)
    )
    ends = [] if briefly or not bounds else [_figure(ranking, end) for end in bounds]
    if ranking.is_aggregate:
        spread = f" (95% interval {ends[1]} to {ends[0]})" if ends else ""
        return f"a score of {figure} over {len(ranking.tasks)} tasks{spread}"
    seeds = len(standing.attempts[0].regrets)
    spread = f" (from {ends[0]} to {ends[1]} over {seeds} seeds)" if ends else ""
    return f"a {'median ' * (seeds > 1)}regret of {figure} on {ranking.tasks[0].name}{spread}"
