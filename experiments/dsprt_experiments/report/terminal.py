"""A sweep's results in the terminal."""

import textwrap

from dsprt_experiments.report import summary
from dsprt_experiments.report.findings import findings
from dsprt_experiments.report.ranking import Ranking, rankings_of
from dsprt_experiments.report.results import Results
from dsprt_experiments.report.wording import with_bold


def show_results(results: Results) -> None:
    """Print a table for each budget, and then the report's opening sentences."""
    rankings = rankings_of(results)
    for ranking in rankings:
        one_task = len(results.tasks_at(ranking.budget)) == 1
        (summary.on_one_task(ranking) if one_task else summary.by_task(ranking)).show()
    show_findings(rankings)


def show_findings(rankings: list[Ranking]) -> None:
    for paragraph in findings(rankings):
        print(textwrap.fill(with_bold(paragraph, "", ""), 100, break_on_hyphens=False), end="\n\n")
