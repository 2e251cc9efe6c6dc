"""An analysis as tables: for the terminal, for the page and as a CSV file."""

import math
import statistics
import textwrap
from dataclasses import replace

from dsprt_baselines import Analysis, PlayerAnalysis, PlayerFit
from dsprt_baselines.recorded.analysis import SUMMARY_FIELDS
from dsprt_baselines.recorded.fit import PARAMETERS
from dsprt_env.model.tasks import task_name
from dsprt_experiments.output.spreadsheets import csv_bytes
from dsprt_experiments.output.tables import TextTable, number

TABLE = "players.csv"
MOST_PLAYERS_SHOWN = 300  # in the terminal, and with charts of their own on the page
_POOR_FIT = (
    "Where the fit is poor, even the nearest problem does not explain when the player stopped: "
    "do not rely on its figures or their intervals."
)


def ranked(analysis: Analysis) -> list[PlayerAnalysis]:
    """The players, with the least regret first."""
    return sorted(analysis.players, key=lambda player: player.regret)


def decimals(analysis: Analysis) -> int:
    """Three for a class, and more if that is needed to show a typical player's standard error."""
    error = statistics.median(each.regret_stderr or 1.0 for each in analysis.players)
    return min(max(math.ceil(-math.log10(error)), 3), 7)


def regret_with_error(player: PlayerAnalysis, digits: int) -> str:
    error = "" if player.regret_stderr is None else f" ± {number(player.regret_stderr, digits)}"
    return number(player.regret, digits) + error


def parameter_text(fit: PlayerFit, name: str) -> str:
    """A fitted parameter with its interval, or only the bound that the trials set."""
    if (value := getattr(fit, name)) is None:
        return "–"
    low, high = getattr(fit, f"{name}_interval")
    if name in fit.unbounded:
        return f"over {low:.3g}" if low else "unknown"
    if not low:
        return f"under {high:.3g}"
    digits = 3 if high > 1.01 * low else 5
    return f"{value:.{digits}g} ({low:.{digits}g} to {high:.{digits}g})"


def scores(analysis: Analysis) -> TextTable:
    digits = decimals(analysis)
    rows = [
        [
            *(each.player, f"{each.trials:,}", number(each.loss, digits)),
            *(regret_with_error(each, digits), number(each.luck, digits)),
            *(number(x, digits) for x in (each.too_early, each.too_late, each.wrong_side)),
        ]
        for each in _with_group(analysis)
    ]
    title = (
        f"Loss a trial = the optimum's {number(analysis.group.optimal_loss, digits)} "
        "+ regret + luck (below 0 is good luck)"
    )
    header = ["player", "trials", "loss", "regret", "luck", "too early", "too late", "wrong side"]
    return TextTable(title, header, rows)


def fits(analysis: Analysis) -> TextTable:
    rows = [
        [
            each.player,
            *(parameter_text(each.fit, name) for name in PARAMETERS),
            "poor" if each.fit.is_poor else "fair",
        ]
        for each in _with_group(analysis)
        if each.fit
    ]
    title = "The problem for which each would be optimal, with 95% intervals"
    return TextTable(title, ["player", "time cost", "deadline's std", "noise", "fit"], rows)


def remarks_on_fits(analysis: Analysis) -> list[str]:
    """What a poor fit means, if there is one, and each reason why some players have none."""
    poor = any(each.fit and each.fit.is_poor for each in _with_group(analysis))
    reasons: dict[str, list[str]] = {}
    for each in analysis.players:
        if each.why_no_fit:
            reasons.setdefault(each.why_no_fit, []).append(each.player)
    return [_POOR_FIT] * poor + [
        f"No fit for {', '.join(names) if len(names) < 4 else f'{len(names)} players'}: {reason}."
        for reason, names in reasons.items()
    ]


def show(analysis: Analysis) -> None:
    print(f"{task_name(analysis.problem)}: {analysis.problem}\n")
    for table in (scores(analysis), fits(analysis)):
        if (hidden := len(table.rows) - 1 - MOST_PLAYERS_SHOWN) > 0:
            rows = [*table.rows[:MOST_PLAYERS_SHOWN], table.rows[-1]]  # the last is everyone's
            replace(table, rows=rows).show()
            print(f"Players who are not listed here, but are in {TABLE}: {hidden:,}.\n")
        elif table.rows:
            table.show()
    explanation = (
        "Regret is what a player's moves cost on average, next to the best ones, however they came "
        "out. It has three parts: too early, too late and wrong side. The ± is its standard error."
    )
    for paragraph in (explanation, *remarks_on_fits(analysis)):
        print(textwrap.fill(paragraph, 80))


def table_bytes(analysis: Analysis) -> bytes:
    """A row for each player, with every figure in full."""
    fit_columns = [f"{name}{end}" for name in PARAMETERS for end in ("", "_low", "_high")]
    rows = [
        [
            *(getattr(each, name) for name in SUMMARY_FIELDS),
            *each.regret_interval,
            *_fit_cells(each.fit),
        ]
        for each in _with_group(analysis)
    ]
    return csv_bytes(
        [*SUMMARY_FIELDS, "regret_low", "regret_high", *fit_columns, "fit_is_poor"], rows
    )


def _fit_cells(fit: PlayerFit | None) -> list[float | None]:
    cells: list[float | None] = []
    for name in PARAMETERS:
        low, high = getattr(fit, f"{name}_interval", None) or (None, None)
        cells += [getattr(fit, name, None), low, None if fit and name in fit.unbounded else high]
    return [*cells, None if fit is None else int(fit.is_poor)]


def _with_group(analysis: Analysis) -> list[PlayerAnalysis]:
    return ranked(analysis) + [analysis.group] * (len(analysis.players) > 1)
