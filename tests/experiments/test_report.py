"""The report's files: the page in a browser and in print, and the LaTeX in pdflatex."""

import base64
import csv
import os
import re
import shutil
import subprocess

import numpy as np
import pytest
from made_up_sweeps import FAILED, real_run, runs_of, stored, sweep_of
from support import ROOT, browser_page
from typer.testing import CliRunner

from dsprt_agents import load
from dsprt_baselines import evaluate, solve
from dsprt_env import SUITE
from dsprt_experiments.bench.publish import publish
from dsprt_experiments.bench.published import read_published
from dsprt_experiments.cli import app
from dsprt_experiments.figures import style
from dsprt_experiments.output.tables import Cell, TextTable
from dsprt_experiments.report import page as report_page
from dsprt_experiments.report import sources
from dsprt_experiments.report.findings import findings
from dsprt_experiments.report.formats import markdown_prose
from dsprt_experiments.report.latex import latex_table, latex_text
from dsprt_experiments.report.page import write_report
from dsprt_experiments.report.ranking import rankings_of
from dsprt_experiments.report.seeds import HEIGHT, WIDTH
from dsprt_experiments.report.sources import combined

HOSTILE = '=<img src=x onerror=alert(1)> $a_b^$ & 5% \\input{x} | "q"'
LONG = "a-name-of-seventy-characters-with_no_spaces_at_all-0123456789-abcdefgh"
NAMES = ["GAE λ=0.9", HOSTILE, LONG, "深度强化学习"]


def program(name):
    if not shutil.which(name):
        assert not os.environ.get("DSPRT_REQUIRE_BROWSER"), f"{name} is not on the PATH"
        pytest.skip(f"needs {name} on the PATH")
    return name


def text_of(pdf):
    done = subprocess.run(
        [program("pdftotext"), "-layout", pdf, "-"], capture_output=True, check=True
    )
    return done.stdout.decode()


def compiled(folder, body):
    """The text of `body` in a plain article, whose pages it must fit."""
    start = r"\documentclass{article}\usepackage{booktabs,graphicx}\begin{document}"
    (folder / "paper.tex").write_text(f"{start}\n{body}\n\\end{{document}}\n", "ascii")
    command = [program("pdflatex"), "-halt-on-error", "-interaction=nonstopmode", "paper.tex"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, done.stdout[-2000:]
    assert not re.search("Overfull|too large", done.stdout), done.stdout[-2000:]
    return text_of(folder / "paper.pdf")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    runs = []
    for index, name in enumerate(NAMES, 1):
        regrets = {task: [index / 100 + n / 10**4, index / 50] for n, task in enumerate(SUITE)}
        runs += runs_of(name, regrets | ({"easy": [FAILED, 0.0]} if name == LONG else {}))
    runs += runs_of(NAMES[0], {task: [0.1] for task in SUITE}, 500_000)
    folder = stored(tmp_path_factory.mktemp("report"), runs, HOSTILE)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(report_page, "MOST_TASKS_DRAWN", 2)
        write_report([folder])
    return folder


@pytest.mark.parametrize("width", [1366, 390])
def test_the_page_in_a_browser(folder, width):
    with browser_page(width) as (page, requests):
        page.goto((folder / "report.html").as_uri())
        assert page.locator("h1").inner_text() == HOSTILE
        assert f"{NAMES[0]} is the best of 4" in page.locator(".answer").first.inner_text()
        names = page.locator("table.score-1000000 td.name > span").all_inner_texts()
        assert names[:4] == NAMES and "sprt-cutoff" in names
        assert f"{LONG}, 1 run on easy: {FAILED}" in page.locator(".notice").inner_text()

        opened = page.locator("details", has=page.locator(".seed")).first
        assert not opened.locator(".seed").first.is_visible()
        opened.locator("summary").click()
        assert real_run("classic").greedy.verdict in opened.locator(".seed").nth(1).inner_text()
        page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
        assert page.evaluate("document.documentElement.scrollWidth") == width
        assert opened.locator(".seed text").first.bounding_box()["height"] >= 10
        for image in page.locator("img").all():
            svg = base64.b64decode(image.get_attribute("src").partition(",")[2]).decode()
            scale = image.bounding_box()["width"] / float(re.search(r'width="([\d.]+)pt', svg)[1])
            assert scale * min(map(float, re.findall(r"font(?:-size)?: ([\d.]+)px", svg))) >= 10
        assert [url for url in requests if not url.startswith(("file:", "data:"))] == []


def test_every_figure_and_table_can_be_saved_from_the_page(folder, tmp_path):
    with browser_page() as (page, _):
        page.goto(shutil.copy(folder / "report.html", tmp_path / "alone.html").as_uri())
        links = page.locator("a[download]").evaluate_all(
            "all => all.map(a => [a.download, a.href])"
        )
        assert len(links) == 2 * page.locator("figure, section.table").count()
        files = {path.name: path.read_bytes() for path in folder.glob("report/*/*")}
        assert {name: base64.b64decode(href.partition(",")[2]) for name, href in links} == files
        with page.expect_download() as download:
            page.get_by_text("PDF", exact=True).first.click()
        assert download.value.suggested_filename == "regret-against-budget.pdf"
        assert b"/Type3" not in download.value.path().read_bytes()


def test_the_printed_page_has_everything(folder, tmp_path):
    with browser_page() as (page, _):
        page.goto((folder / "report.html").as_uri())
        page.pdf(path=tmp_path / "page.pdf", format="A4")
        page.emulate_media(media="print")
        page.set_viewport_size({"width": 688, "height": 900})  # A4 within the margins
        assert page.evaluate("document.documentElement.scrollWidth") == 688
    text = text_of(tmp_path / "page.pdf")
    assert re.search(r"0\.01500 .* 0\.01540\n", text)  # the first task's column and the last's
    assert len(re.findall(r"Seed \d", text)) == 9 * (2 * len(NAMES) + 1) and "libraries" in text
    for sheet in text.split("\f")[:-1]:
        last = sheet.strip().splitlines()[-1].strip()
        assert last not in SUITE and not re.search(r"^Results|· \d seeds?$", last)


def test_the_latex_compiles_and_fits(folder):
    text = compiled(folder, r"\input{report}")
    assert "GAE λ=0.9" in text and "U+6DF1" in text and "1 of 18 runs failed" in text
    assert "after 500,000 steps" in text and "0.01080 to" in text and "0.02000" in text
    assert "GAE λ=0.9: settings and versions" in text and f"numpy {np.__version__}" in text


def test_latex_takes_any_character_and_any_size(tmp_path):
    letters = [
        chr(code) for code in [*range(32, 0x500), *range(0x2000, 0x2300)] if chr(code).isprintable()
    ]
    rows = [[f"[{n}] {LONG}", *[Cell("0.1", spread="0 to 1")] * 12] for n in range(70)]
    table = TextTable("Large", ["agent", *[LONG] * 12], rows, groups=["model-free"] * 70)
    body = r"\raggedright " + "\n".join(map(latex_text, letters)) + "\n\n" + latex_table(table)
    assert compiled(tmp_path, body).count("0 to 1") == 70 * 12


def test_names_stay_text(folder):
    with (folder / "report/tables/score-1000000.csv").open(encoding="utf-8-sig") as file:
        assert [row["agent"] for row in csv.DictReader(file)][:2] == [NAMES[0], f"'{HOSTILE}"]
    assert r"\<img src=x onerror=alert(1)\>" in (folder / "report.md").read_text("utf-8")


@pytest.mark.parametrize("escaped", [r"\# 1", r"\- baseline", r"\+ memory", r"2\. try", r"3\) try"])
def test_a_name_that_opens_a_paragraph_makes_no_heading_or_list(escaped):
    name = escaped.replace("\\", "")
    paragraphs = findings(rankings_of(combined({"": sweep_of(runs_of(name, {"easy": [0.01]}))})))
    (opened,) = (markdown_prose(each) for each in paragraphs if each.startswith(name))
    assert opened.startswith(f"{escaped} falls short")


def test_a_seeds_drawing_is_its_waiting_region(tmp_path):
    write_report([stored(tmp_path, runs_of("a", {"easy": [0.01]}))])
    run = real_run("easy")
    found = run.thresholds.restored(run.spec.problem)
    with browser_page() as (page, _):
        page.goto((tmp_path / "report.html").as_uri())
        tick = page.locator(".shared text", has_text=re.compile("^[1-9][0-9]$")).first
        scale = float(tick.get_attribute("x")) / int(tick.text_content())

        def is_filled(x, y):
            check = "(path, [x, y]) => path.isPointInFill(new DOMPoint(x, y))"
            return page.locator(".region").evaluate(check, [x, y])

        stretches = found.stretches
        at_start = stretches[stretches[:, 0] == 0]
        for time, low, high in stretches:
            if found.reach[int(time)] > 0.01:
                point = {
                    "x": min(time * scale + 0.5, WIDTH - 0.5),
                    "y": HEIGHT * (1 - (low + high) / 2),
                }
                assert is_filled(**point) or high - low < 0.01
        assert not is_filled(0.5, HEIGHT * (1 - max(at_start[:, 2])) - 2)
        for link in page.locator(".seed a").all():
            assert (tmp_path / link.get_attribute("href")).stat().st_size > 5000
        assert page.locator(".seed a").count() == 2


def test_a_report_replaces_only_its_own_files(tmp_path):
    write_report([stored(tmp_path, runs_of("a", {"easy": [0.01]}, 5000))])
    (tmp_path / "report/tables/mine.csv").write_text("mine")
    write_report([stored(tmp_path, runs_of("a", {"easy": [0.01]}))])
    assert {path.name for path in tmp_path.glob("report/tables/*.csv")} == {
        "mine.csv",
        "ranking-1000000.csv",
    }
    (tmp_path / "report/tables/ranking-1000000.tex").write_text("edited")
    with pytest.raises(ValueError, match="was edited since"):
        write_report([tmp_path])


def test_a_sweep_in_which_every_run_failed(tmp_path):
    paths = write_report([stored(tmp_path, runs_of("a", {"easy": [FAILED], "costly": [FAILED]}))])
    assert all("2 of 2 runs failed" in path.read_text("utf-8") for path in paths)


def test_a_large_sweep_counts_every_run_and_draws_the_first_seeds(tmp_path, monkeypatch):
    monkeypatch.setattr(sources, "MOST_RUNS_DRAWN", 4)
    runs = runs_of("a", {"easy": [0.01, 0.02, 0.03, 0.04, 0.05]}) + runs_of(
        "b", {"easy": [0.1] * 3}
    )
    page, text, _ = (path.read_text("utf-8") for path in write_report([stored(tmp_path, runs)]))
    assert "**0.03000** on easy (from 0.01000 to 0.05000 over 5 seeds)" in text
    assert "leaves out 4 runs" in text and "over some of the finished seeds" in text
    cards = page.split('<div class="seed">')[1:]
    assert ['class="region"' in card for card in cards] == [1, 1, 0, 0, 0, 1, 1, 0]


def test_too_many_runs_in_all_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(sources, "MAX_RUNS", 3)
    folders = [stored(tmp_path / name, runs_of(name, {"easy": [0.01] * 2})) for name in "ab"]
    with pytest.raises(ValueError, match="at most 3 runs, and these have 4"):
        write_report(folders)


def test_a_sweep_of_format_1_opens(tmp_path):
    shutil.copytree(ROOT / "tests/fixtures/format-1/sweep", tmp_path / "sweep")
    with (tmp_path / "sweep/results.csv").open(encoding="utf-8") as file:
        (regret,) = (float(row["regret"]) for row in csv.DictReader(file))
    text = write_report([tmp_path / "sweep"])[1].read_text("utf-8")
    assert f"{regret:.5f}" in text and "shown but not ranked" in text


def test_the_command_takes_several_folders(tmp_path):
    folders = [stored(tmp_path / name, runs_of(name, {"easy": [0.01] * 4}), name) for name in "ab"]
    arguments = ["report", *folders, "--with", "Published", "--out", tmp_path / "both"]
    done = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    text = (tmp_path / "both/report.md").read_text("utf-8")
    assert done.exit_code == 0 and text.startswith("# a and b") and "published" in text
    assert "dsprt bench 'b.toml'" in text and "explore\\_wait=" in text and "numpy " in text


@pytest.mark.filterwarnings("error")
def test_long_and_foreign_names_leave_room_for_the_panel():
    figure, (ax,) = style.panels(1, 1)
    style.legend(
        ax,
        [ax.plot([0, 1])[0]] * 2,
        [LONG, "深度\U0001fbf0"],
        loc="upper center",
        bbox_to_anchor=(0.5, -0.2),
    )
    style.png(figure)
    assert ax.get_position().width > 0.8


def test_no_two_agents_share_a_colour():
    assert len({style.colour(index) for index in range(100)}) == 100


def test_compare_never_takes_a_file_for_a_reference(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    agent = load("ppo-easy")
    for name in ("optimal", "sprt"):
        agent.save(f"{name}.dsprt")
    done = CliRunner().invoke(app, ["compare", "optimal.dsprt", "sprt.dsprt", "--task", "costly"])
    regret = evaluate(agent, "costly").regret
    with (tmp_path / "runs/compare/comparison/tables/performance.csv").open(
        encoding="utf-8"
    ) as file:
        rows = [(row["group"], float(row["regret"])) for row in csv.DictReader(file)]
    assert (
        rows[:2] == [("", regret)] * 2 and rows[2][1] == 0 and all(group for group, _ in rows[2:])
    )
    lines = done.stdout.splitlines()
    for name in ("optimal", "sprt"):
        assert f"{regret:.5f}" in next(line for line in lines if line.startswith(name))


def test_publishing(tmp_path, monkeypatch):
    monkeypatch.setattr(report_page, "MOST_TASKS_DRAWN", 1)
    tasks = ("easy", "costly")
    runs = runs_of("ppo", dict.fromkeys(tasks, (0.02, 0.01)), first_seed=100)
    runs += runs_of("ppo", dict.fromkeys(tasks, (0.04, 0.03)), 10**5, first_seed=100)
    folder, places = (
        stored(tmp_path / "sweep", runs, "results"),
        (tmp_path / "runs", tmp_path / "agents"),
    )
    kept = "<!-- memory: answer -->\nkept\n<!-- end -->\n![](docs/images/results-thresholds.png)\n"
    readme = tmp_path / "README.md"
    readme.write_text(f"<!-- results: headlines -->\nstale\n<!-- end -->\n{kept}")
    with pytest.raises(ValueError, match="did you mean 'headline'"):
        publish([folder], tmp_path, *places)
    assert not any(place.exists() for place in places)

    readme.write_text(readme.read_text().replace("headlines", "headline"))
    publish([folder], tmp_path, *places)
    score = sum(solve(task).score(r) for task, r in (("easy", 0.02), ("costly", 0.01))) / 2
    assert re.search(rf"\| ppo +\| +{score:.4f} \| +0.01500 \|", readme.read_text("utf-8"))
    assert readme.read_text("utf-8").endswith(kept) and "stale" not in readme.read_text("utf-8")
    assert (tmp_path / "docs/images/results-thresholds.png").stat().st_size > 10_000
    assert (places[1] / "ppo-easy.dsprt").read_text().endswith("seed 100, 1,000,000 steps)")
    assert len(read_published(places[0])[0].runs) == 8
