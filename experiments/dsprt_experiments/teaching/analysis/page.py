"""The teacher's page: who was good, who was lucky, and where the class stopped."""

from dsprt_baselines import Analysis, evaluate, solve
from dsprt_baselines.recorded.spread import spread_of
from dsprt_env.model.tasks import task_name
from dsprt_env.support.progress import with_progress
from dsprt_experiments.output.pages import page_template
from dsprt_experiments.output.tables import number
from dsprt_experiments.teaching.analysis import tables
from dsprt_experiments.teaching.analysis.charts import SharedAxes
from dsprt_experiments.teaching.game import wording

PAGE = "analysis.html"


def page_bytes(analysis: Analysis) -> bytes:
    """One HTML file with no script, which asks for nothing from elsewhere."""
    problem, players, digits = analysis.problem, tables.ranked(analysis), tables.decimals(analysis)
    axes = SharedAxes(analysis)
    drawn = dict.fromkeys([analysis.group, *players[: tables.MOST_PLAYERS_SHOWN]])
    charts = {each: axes.chart(each) for each in with_progress(list(drawn), "drawing players")}
    template = page_template(
        __package__,
        ".",
        "analysis.html.jinja",
        cost=lambda value: number(value, digits),
        regret=lambda player: tables.regret_with_error(player, digits),
    )
    html = template.render(
        analysis=analysis,
        group=analysis.group,
        players=players,
        by_loss=sorted(players, key=lambda player: player.loss),
        longest_regret=max(each.regret + (each.regret_stderr or 0) for each in players) or 1,
        longest_luck=max(abs(each.luck) for each in players) or 1,
        longest_loss=max(each.loss for each in players) or 1,
        task=task_name(problem),
        spread=spread_of(problem.deadline),
        optimum=evaluate(solve(problem).policy, problem),
        axes=axes,
        charts=charts,
        tables=tables,
        wording=wording,
    )
    return html.encode()
