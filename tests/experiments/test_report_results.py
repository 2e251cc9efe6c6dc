"""What the report says, from sweeps whose regrets are chosen."""

import csv
import io

import numpy as np
import pytest
from made_up_sweeps import FAILED, UNFINISHED, real_run, runs_of, sweep_of
from scipy import stats

from dsprt_baselines import evaluate, solve, tuned_rule
from dsprt_experiments.bench.runs import Variation
from dsprt_experiments.report import agent_figures, references, summary
from dsprt_experiments.report.findings import findings
from dsprt_experiments.report.latex import latex_table
from dsprt_experiments.report.ranking import rankings_of
from dsprt_experiments.report.sources import combined
from dsprt_experiments.report.wording import with_bold

GOOD, FAIR = [0.001, 0.002, 0.003], [0.01, 0.02, 0.03]


def both(regrets):
    return {"easy": regrets, "costly": regrets}


def ranked(*runs, published=None):
    return rankings_of(
        combined({"mine": sweep_of([run for each in runs for run in each])}, published)
    )


def rows(table):
    return {row[table.header[0]]: row for row in csv.DictReader(io.StringIO(table.csv().decode()))}


def answer(rankings):
    return with_bold(" ".join(findings(rankings)), "", "")


def scores(task, regrets):
    return [solve(task).score(regret) for regret in regrets]


def test_the_answer_names_the_best_at_each_budget():
    rankings = ranked(
        *(runs_of("slow", both(FAIR), 10**5), runs_of("quick", both(GOOD), 10**5)),
        *(runs_of("quick", both(FAIR)), runs_of("slow", both(GOOD))),
        runs_of("close", both([0.0015, 0.0025, 0.0035])),
    )
    mean = stats.trim_mean(scores("easy", GOOD) + scores("costly", GOOD), 0.25)
    text = answer(rankings)
    assert text.startswith("After 10⁶ steps of training, slow is the best of 3 agents")
    assert f"a score of {mean:.4f} over 2 tasks" in text
    assert "The lead over quick holds" in text and "The lead over close may be luck" in text
    assert "After 10⁵ steps of training, quick is the best of 2" in text
    table = summary.overall(rankings[0])
    assert list(rows(table))[:3] == ["slow", "close", "quick"]
    assert [row[1].best for row in table.cells[:3]] == [True, False, False]
    lines = agent_figures.against_budget(rankings).figure.axes[0].lines
    assert list(lines[0].get_xdata()) == [10**5, 10**6]
    assert lines[0].get_ydata()[1] == pytest.approx(1 - mean)


def test_the_answer_measures_the_best_against_the_optimum_and_the_rules():
    text = answer(ranked(runs_of("a", {"easy": GOOD})))
    cutoff = evaluate(tuned_rule("sprt-cutoff", "easy"), "easy").regret
    assert f"short of the optimum by {100 * (1 - scores('easy', GOOD)[1]):.2f}%" in text
    assert "Tuned by a search with the model known" in text
    assert f"regret of {cutoff:.5f}: a is {cutoff / 0.002:.1f} times closer" in text
    assert "in most runs" in answer(ranked(runs_of("a", both([0.0, 0.0, 0.0, 0.1]))))


def test_an_agent_that_plays_as_a_rule_does_is_level_with_it():
    tasks = "easy", "costly", "bimodal"  # of three runs none is dropped, but of nine, four are
    regrets = {task: [evaluate(tuned_rule("collapsing", task), task).regret] * 3 for task in tasks}
    rankings = ranked(runs_of("copy", regrets))
    assert "copy is level with it" in answer(rankings)
    found = rows(summary.overall(rankings[0]))
    assert float(found["copy"]["score"]) == pytest.approx(float(found["collapsing"]["score"]))


def test_no_rule_is_called_the_best_if_better_ones_were_too_slow_to_tune(monkeypatch):
    monkeypatch.setattr(references, "_regrets", lambda _: {"fixed-sample": 0.03, "at-once": 0.3})
    text = answer(ranked(runs_of("a", {"easy": GOOD})))
    assert "too large for collapsing, sprt-cutoff and sprt. The best of the other rules" in text
    assert "The best classical rule" not in text


def test_each_track_has_its_own_best():
    helped = runs_of("helped", both(GOOD), track="assisted")
    (ranking,) = ranked(helped, runs_of("a", both(FAIR)), runs_of("b", both([0.1] * 3)))
    assert "a is the best of 2 model-free agents" in answer([ranking])
    assert "the assisted agent helped has" in answer([ranking])
    assert [row[1].best for row in summary.by_task(ranking).cells[:3]] == [True, False, False]


def test_three_seeds_on_one_task_prove_nothing():
    text = answer(ranked(runs_of("a", {"easy": GOOD}), runs_of("b", {"easy": FAIR})))
    assert "median regret of 0.00200 on easy" in text and "The lead over b may be luck" in text


def test_a_task_on_which_every_run_fails_counts_against_the_agent():
    (ranking,) = ranked(
        runs_of("brittle", {"easy": GOOD, "costly": [FAILED] * 3}), runs_of("steady", both(FAIR))
    )
    table = summary.overall(ranking)
    assert list(rows(table))[:2] == ["steady", "brittle"]
    expected = stats.trim_mean([*scores("easy", GOOD), 0, 0, 0], 0.25)
    assert float(rows(table)["brittle"]["score"]) == pytest.approx(expected)
    for text in (table.markdown(), latex_table(table), table.csv().decode()):
        assert "3 of 6 runs failed" in text
    assert rows(summary.by_task(ranking))["brittle"]["costly"] == "failed"
    assert float(rows(summary.improvement(ranking))["steady"]["brittle"]) == 0.5


def test_lost_runs_mark_the_row():
    (ranking,) = ranked(
        runs_of("dead", both([FAILED] * 3)),
        runs_of("cut short", both([0.001, UNFINISHED, 0.001])),
        runs_of("awful", both([0.9, FAILED, 0.9])),
    )
    found = rows(summary.overall(ranking))
    assert list(found)[:3] == ["cut short", "awful", "dead"]
    assert found["dead"]["agent note"] == "6 of 6 runs failed" and found["dead"]["score"] == ""
    assert "cut short (2 of 6 runs not finished) is the best" in answer([ranking])
    # A failure must not pass for better than the agent's finished runs.
    assert float(rows(summary.by_task(ranking))["awful"]["easy low"]) == 0.9


def test_agents_are_compared_on_the_tasks_that_they_share():
    (ranking,) = ranked(
        *(runs_of("a", both(GOOD) | {"skewed": FAIR}), runs_of("b", both(FAIR))),
        *(runs_of("c", both(FAIR)), runs_of("one task", {"easy": GOOD})),
    )
    assert [task.name for task in ranking.tasks] == ["easy", "costly"]
    assert [each.entrant.name for each in ranking.standings] == ["a", "b", "c"]
    assert "not run on all" in summary.overall(ranking).markdown()
    assert float(rows(summary.by_task(ranking))["a"]["skewed"]) == 0.02


def test_uncounted_runs_are_shown_and_not_ranked():
    counted, uncounted = rankings = ranked(
        runs_of("counted", both(FAIR)),
        runs_of("a", both(GOOD), 500_000, counted=False),
        runs_of("b", both([0.01, FAILED, 0.01]), counted=False),
    )
    assert [each.name for each in counted.entrants] == ["counted"]
    assert "a and b (2 of 6 runs failed) were not counted" in answer(rankings)
    for table in (summary.overall, summary.by_task, summary.improvement):
        assert not any(cell.best for row in table(uncounted).cells for cell in row)
        assert "500,000" in table(uncounted).markdown()


def test_what_does_not_apply_is_left_out():
    (ranking,) = ranked(runs_of("alone", {"easy": [0.001]}))
    text = answer([ranking]) + summary.on_one_task(ranking).caption
    assert not any(word in text for word in ("≈", "range", "interval", "median", "Bold", "lead"))
    assert summary.improvement(ranking) is None and summary.stochastic(ranking) is None


def test_namesakes_are_never_pooled():
    other_recipe = {**real_run("easy").spec.recipe, "explore_wait": 0.123}
    first = runs_of("same", {"easy": GOOD}) + runs_of("differs", {"easy": GOOD})
    second = runs_of("same", {"easy": FAIR}, first_seed=2)
    second += runs_of("differs", {"easy": FAIR}, recipe=other_recipe)
    second += runs_of("same", {"costly": FAIR}, named={"costly": "easy"})
    results = combined({"one": sweep_of(first), "two": sweep_of(second)})
    assert [task.name for task in results.tasks] == ["easy (one)", "easy (two)"]
    assert [each.name for each in results.entrants] == ["same", "differs (one)", "differs (two)"]
    pooled = results.entrants[0].attempts[10**6][results.tasks[0]]
    assert pooled.regrets.tolist() == [*GOOD, *FAIR[1:]]
    assert len(results.notes) == 4 and "leaves out 1 run" in results.notes[-1]


def test_uncounted_runs_that_were_offered_different_budgets_are_not_pooled():
    folders = {
        name: sweep_of(runs_of("mine", {"easy": regrets}, budget, counted=False, recipe=None))
        for name, regrets, budget in (("short", FAIR, 10**5), ("long", GOOD, 10**6))
    }
    (ranking,) = rankings_of(combined(folders))
    found = {each.entrant.name: each.shortfall.value for each in ranking.standings}
    assert found == {"mine (long)": GOOD[1], "mine (short)": FAIR[1]}


def test_published_runs_stand_beside_the_users():
    everywhere = both(GOOD) | {"skewed": GOOD}
    ours = runs_of("ppo", everywhere) + runs_of("ppo", everywhere, 10**5)
    published = [
        sweep_of(ours, "results", published=True),
        sweep_of(runs_of("no barrier", everywhere), "ablation", published=True),
        sweep_of(runs_of("lstm", everywhere, observation="sample"), "samples", published=True),
    ]
    mine = runs_of("ppo", both([0.0025, 0.02, 0.03]), named={"costly": "renamed"})
    (ranking,) = ranked(mine, published=published)
    assert [each.name for each in ranking.entrants] == ["ppo (published)", "ppo"]
    assert [task.name for task in ranking.results.tasks] == ["easy", "renamed"]
    assert answer([ranking]).startswith("ppo takes place 2 of 2")
    assert "with probability 0.11 (95% interval 0.00 to " in answer([ranking])
    assert float(rows(summary.improvement(ranking))["ppo (published)"]["ppo"]) == pytest.approx(
        1 / 9
    )

    (ranking,) = ranked(runs_of("mine", both(FAIR), observation="sample"), published=published)
    assert "lstm on sample (published)" in [each.name for each in ranking.entrants]

    own, theirs = ranked(runs_of("mine", both(FAIR), 5000), published=published)
    assert (own.budget, theirs.budget) == (5000, 10**6) and "ranked apart" in own.results.notes[0]
    (alone,) = ranked(runs_of("mine", {"fixed": FAIR}), published=published)
    assert alone.results.notes == ["There are no published runs on these tasks to compare with."]


def test_a_repeat_of_a_published_run_is_level_with_it():
    regrets = [0.00123456789, 0.0023456789]
    rounded = both([float(f"{regret:.7g}") for regret in regrets])
    published = [sweep_of(runs_of("pqn", rounded), "results", published=True)]
    text = answer(ranked(runs_of("pqn", both(regrets)), published=published))
    assert "pqn shares place 1 of 2" in text and "with probability 0.50" in text
    assert "are level" in text and "lead" not in text


def test_a_series_is_drawn_against_its_parameter_and_0_is_0():
    runs = []
    for task, value, regrets in (("easy", 160, FAIR), ("costly", 10, [0.0, 0.0, 0.1])):
        variation = Variation(series="horizon", parameter="deadline.mean", value=value)
        runs += runs_of("a", {task: regrets}, variation=variation)
    assert "goes from 160 to 10, the regret goes from 0.02000 to 0 for a" in answer(ranked(runs))
    (picture,) = agent_figures.against_parameter(ranked(runs)[0].results, 10**6)
    (ax,) = picture.figure.axes
    assert np.array(ax.lines[0].get_data()).tolist() == [[10, 160], [0, 0.02]]
    assert ax.get_xlabel() == "deadline.mean" and ax.get_yticklabels()[0].get_text() == "0"
