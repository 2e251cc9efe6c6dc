import codecs
import csv
import json
import os
import time
from statistics import fmean, stdev

import pexpect
import pytest
from support import DSPRT, ROOT, browser_page, dsprt, skip_on_windows
from typer.testing import CliRunner

from dsprt_baselines import analyse, solve
from dsprt_env import TASKS
from dsprt_experiments.cli import app
from dsprt_experiments.teaching.analysis import tables
from dsprt_experiments.teaching.game.deals import GameSettings, deals

# With seed 7 of `easy`, the fifth trial runs into the deadline.
KEYS = ["     1", "   0", " 1", "        0", " " * 25, " " * 15 + "0", "    1"]
GAME = "play", "easy", "--seed", 7, "--trials", len(KEYS)


def saved(path):
    with path.open(encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def run(*arguments, keys=""):
    return CliRunner().invoke(app, list(map(str, arguments)), keys, catch_exceptions=False).stdout


def test_a_game_in_a_terminal_drops_late_keys_and_survives_ctrl_c(tmp_path):
    skip_on_windows("pseudo-terminals")
    arguments = [*DSPRT[1:], *map(str, GAME), "--out", str(tmp_path / "a.csv")]
    game = pexpect.spawn(DSPRT[0], arguments, encoding="utf-8", timeout=120)
    cost = 0.5 - solve("easy").loss
    game.expect("Trial 1 of 7")
    game.send("x\x1b[1;5C00")  # keys without a meaning do nothing, nor does a doubled answer
    game.expect(rf"At t = 0 \(belief 0.50\) you chose to say 0, not toss: that cost {cost:.4f}")
    game.expect("Trial 2 of 7")
    game.send("   1" + " " * 60)  # a toss starts the next trial at once
    game.expect("missed the deadline at")
    game.expect("Hands off")
    time.sleep(0.2)
    game.send("1")
    game.expect("Trial 4 of 7")
    game.send("  0")
    game.expect("Trial 5 of 7")
    game.sendintr()
    game.expect(r"Trials played: 4.*Your regret: \S+ ± .*The optimum waits on the dots.*Saved")
    game.expect(pexpect.EOF)
    assert game.wait() == 0
    rows = saved(tmp_path / "a.csv")
    assert [row["choice"] for row in rows] == ["0", "1", "", "0"]
    assert [rows[index]["time"] for index in (0, 1, 3)] == ["0", "3", "2"]
    assert {(row["player"], row["problem"]) for row in rows} == {("a", "easy")}
    with pytest.raises(ValueError, match="exists"):
        run("play", "--out", tmp_path / "a.csv")


def test_a_seed_deals_what_it_did_in_format_1(tmp_path):
    output = run(*GAME, "--out", tmp_path / "a.csv", keys="".join(KEYS))
    old_rows = saved(ROOT / "tests/fixtures/format-1/game.csv")
    for old, new in zip(old_rows, saved(tmp_path / "a.csv"), strict=True):
        assert list(new)[: len(old)] == list(old)
        for name, cell in old.items():
            assert cell == new[name] or float(cell) == pytest.approx(float(new[name]))
    regrets = [float(row["regret"]) for row in old_rows]
    assert (
        f"{fmean(regrets):.3f} ± {stdev(regrets) / 7**0.5:.3f}" in output and "score" not in output
    )


def test_an_experiment_shows_no_coach_and_no_belief():
    def shown(*options):
        output = run(*GAME, *options, keys="".join(KEYS))
        return {word for word in ("optim", "egret", "P(coin 1)", "(belief") if word in output}

    assert len(shown()) == 4
    assert shown("--no-coach") == {"P(coin 1)"}
    assert shown("--hide-belief") == {"optim", "egret"}


@pytest.mark.parametrize("task", ["skewed", "fixed", "memoryless", "wald"])
def test_every_ending_of_a_deal_costs_what_analyse_says(task):
    for deal in deals(GameSettings(TASKS[task], seed=1, trials=2)):
        last = len(deal.samples)
        endings = [deal.ending(seen, choice) for seen in range(last + 1) for choice in (0, 1)]
        endings += [deal.ending(last, None)] * deal.ends_in_deadline
        rows = [
            {"samples": deal.samples[: e.seen], "choice": e.choice, "hypothesis": deal.hypothesis}
            for e in endings
        ]
        scored = analyse(rows, task).group
        assert scored.regrets == pytest.approx([ending.regret for ending in endings])
        assert scored.losses == pytest.approx([ending.loss for ending in endings])
        assert deal.optimal in endings and deal.optimal.regret == 0


def test_without_a_deadline_the_tosses_run_out(tmp_path):
    output = run("play", "wald", "--trials", 1, "--out", tmp_path / "a.csv", keys=" " * 300 + "1")
    assert "no tosses left" in output and saved(tmp_path / "a.csv")[0]["time"] == "200"


def test_a_page_replaces_only_a_page(tmp_path):
    for _ in range(2):
        run(*GAME, "--html", tmp_path / "game.html")
    assert (tmp_path / "game.html").stat().st_size < 100_000
    (tmp_path / "notes.html").write_text("mine")
    with pytest.raises(ValueError, match="not a game's page"):
        run(*GAME, "--html", tmp_path / "notes.html")
    with pytest.raises(ValueError, match="lower --trials"):
        run("play", "long", "--trials", 10_000, "--html", tmp_path / "long.html")


def test_the_page_saves_what_the_terminal_does_for_the_same_keys(tmp_path):
    name, changed = '=<img src=x> "Zoë", B', ("--time-cost", 0.01)
    run(*GAME, *changed, "--player", name, "--out", tmp_path / "a.csv", keys="".join(KEYS))
    run(*GAME, *changed, "--html", tmp_path / "game.html")
    run(*GAME, "--no-coach", "--hide-belief", "--html", tmp_path / "blind.html")
    with browser_page(375, 660) as (page, requests):
        errors = []
        page.on("pageerror", lambda error: errors.append(error))
        page.goto((tmp_path / "game.html").as_uri())
        page.fill("#name", name)
        page.keyboard.press("Enter")
        for number, keys in enumerate(KEYS):
            if number == 1:  # by the buttons, with a reload in the middle
                for key in keys:
                    page.click("#toss" if key == " " else f"#say{key}")
                    page.reload()
            else:
                page.keyboard.type(keys)
            page.keyboard.type(" 1")  # too late for this trial, and not meant for the next
            regret = float(saved(tmp_path / "a.csv")[number]["regret"])
            assert f"Regret {regret:.3f}" in page.inner_text("#verdict")
            page.keyboard.press("Enter")
        page.reload()
        with page.expect_download() as download:
            page.click("#save")
        assert download.value.path().read_bytes() == (tmp_path / "a.csv").read_bytes()
        assert (tmp_path / "a.csv").read_bytes().startswith(codecs.BOM_UTF8)  # for Excel, with ë
        player = analyse(tmp_path / "a.csv")[name]
        assert page.locator("#split b, #kinds b").all_inner_texts() == [
            f"{player.optimal_loss:.3f}",
            f"{player.regret:.3f} ± {player.regret_stderr:.3f}",
            *(f"{each:.3f}" for each in (-player.luck, player.loss, player.too_early)),
            *(f"{each:.3f}" for each in (player.too_late, player.wrong_side)),
        ]
        assert page.locator("#stops .mark").count() == len(KEYS)

        page.goto((tmp_path / "blind.html").as_uri())  # another game starts afresh
        page.click("#start")
        seen = ""
        for step in ("#toss", "#toss", "#say1", "#stop"):
            page.click(step)
            seen += page.inner_text("body")
        assert "It was coin 0" in seen and "You lost 1.010" in seen
        assert not [word for word in ("%", "optim", "rival", "egret") if word in seen]
    assert not errors
    assert {url.rpartition("/")[2] for url in requests} == {
        "game.html",
        "blind.html",
    }


def test_analyse_writes_a_table_and_a_page_in_which_names_stay_text(tmp_path):
    names = ["<script>alert(1)</script>", "=1+1"]
    for name, keys in zip(names, ("".join(KEYS), "   1" * 60), strict=True):
        out = tmp_path / f"class/{len(name)}.csv"
        run("play", "--seed", 7, "--trials", 60, "--player", name, "--out", out, keys=keys)
    command = "analyse", tmp_path / "class", "--out", tmp_path / "class"
    output = run(*command)
    assert all(name in output for name in names) and "too few trials" in output
    players = {each["player"]: each for each in json.loads(run(*command, "--json"))["players"]}
    few, many = (players[name] for name in names)
    assert (few["trials"], few["fit"]) == (7, None) and few["regret"] == pytest.approx(0.8752, 1e-4)
    assert many["fit"]["noise_interval"][0] < many["fit"]["noise"]
    rows = saved(tmp_path / "class/players.csv")
    assert [row["player"] for row in rows] == ["'=1+1", names[0], "everyone"]
    assert float(rows[0]["time_cost"]) == many["fit"]["time_cost"]
    with browser_page(375, 660) as (page, requests):
        page.goto((tmp_path / "class/analysis.html").as_uri())
        assert page.locator("#regret .name").all_inner_texts() == names[::-1]
        assert f"{few['regret']:.3f} ± {few['regret_stderr']:.3f}" in page.inner_text("#regret")
        assert page.locator("#stops .boundary").get_attribute("d")
        assert page.evaluate("document.documentElement.scrollWidth") == 375
        page.check("#anonymous")
        assert not [name for name in names if name in page.inner_text("body")]
    assert len(requests) == 1


def test_a_large_class_is_drawn_in_part_and_counted_in_full(tmp_path, monkeypatch):
    monkeypatch.setattr(tables, "MOST_PLAYERS_SHOWN", 2)
    trials = tmp_path / "class.csv"
    trials.write_text("player,samples,choice\nWorst,1 1,0\nFair,1 1,1\nBest,1 1 1 1,1\n")
    printed = run("analyse", trials, "--task", "easy", "--out", tmp_path)
    assert "\nFair " in printed and "\neveryone " in printed and "\nWorst " not in printed
    assert "players.csv: 1." in printed and len(saved(tmp_path / "players.csv")) == 4
    cards, figures = (tmp_path / "analysis.html").read_text("utf-8").split("<section")[-2:]
    assert "Only the 2 players" in cards and "Worst" not in cards and "Worst" in figures


def test_too_many_players_are_refused():
    with pytest.raises(ValueError, match="20,001 players, and the limit is 20,000"):
        analyse([("1", 1, str(number)) for number in range(20_001)], "easy")


def test_analyse_takes_the_options_that_a_format_1_game_was_played_with():
    old = ROOT / "tests/fixtures/format-1/game.csv"
    result = json.loads(run("analyse", old, "--task", "easy", "--time-cost", 0.01, "--json"))
    same_keys = analyse(ROOT / "tests/fixtures/format-2/game.csv").group
    assert result["players"][0]["regret"] == pytest.approx(same_keys.regret)


def test_a_name_that_the_terminal_cannot_print_does_not_stop_the_analysis(tmp_path):
    path, narrow = ROOT / "tests/fixtures/format-2/game.csv", {"PYTHONIOENCODING": "ascii"}
    assert "Zo?, B" in dsprt("analyse", path, "--out", tmp_path, env=os.environ | narrow).stdout
    assert "Zoë, B" in (tmp_path / "players.csv").read_text("utf-8-sig")
