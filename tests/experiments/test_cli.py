import json

import pytest
from stable_baselines3 import DQN, PPO
from support import REFERENCE, dsprt
from typer.testing import CliRunner

from dsprt_agents import load, make_vec_env
from dsprt_baselines import evaluate, solve
from dsprt_env import TASKS
from dsprt_experiments.cli import app, main
from dsprt_experiments.cli.agents import assessed
from dsprt_experiments.figures.paper import FIGURES


def run(*arguments):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_solve_and_tasks():
    solved = json.loads(dsprt("solve", "classic", "--json").stdout)
    assert solved["loss"] == pytest.approx(REFERENCE["classic"]["optimal_loss"], abs=1e-12)
    changed = TASKS["classic"].replace(
        time_cost=0.002, deadline={"kind": "gamma", "mean": 30, "std": 5}
    )
    printed = run(
        "solve", "Classic", "--time-cost", 0.002, "--deadline", "gamma:mean=30,std=5", "--at", 7
    )
    assert (
        f"{solve(changed).loss:.12g}" in printed
        and f"{solve(changed).thresholds(7)[0]:.6f}" in printed
    )
    assert "no score" in run("solve", "--prior", 0.99)
    listed = json.loads(run("tasks", "--json"))
    assert {name: task["problem"] for name, task in listed.items()} == {
        n: r["problem"] for n, r in REFERENCE.items()
    }


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("solve classic --q0 nan", "q0 must be"),
        ("solve classic --q0 0.55", "must differ"),
        ("solve classic --time-cost 0", "time_cost must be"),
        ("solve --deadline gamma:mean=3,std=0", "std must be"),
        ("solve --deadline table:pmf=[0.5]", "pmf must sum to 1"),
        ("solve nope", "unknown task 'nope'"),
        ("solve fixed --at 40", "outlast"),
        ("train --agent sac", "unknown agent 'sac'"),
        ("train --set width", "name=value"),
        ("evaluate missing.dsprt", "missing.dsprt: No such file"),
        ("evaluate sprtt", "did you mean 'sprt'"),
        ("compare ppo-easy ppo-classic", "--task"),
        ("report .", "holds no sweep"),
        ("bench nowhere.toml", "nowhere.toml"),
    ],
)
def test_bad_input_gets_one_line(arguments, words, monkeypatch):
    monkeypatch.setattr("sys.argv", ["dsprt", *arguments.split()])
    with pytest.raises(SystemExit) as stopped:
        main()
    assert words in stopped.value.code and "\n" not in stopped.value.code


def test_train_evaluate_compare(tmp_path):
    train = "train", "easy", "--agent", "q-learning", "--steps", "1e6", "--set", "explore_wait=0.4"
    first, second = (json.loads(run(*train, "--json")) for _ in range(2))
    assert first["path"] != second["path"]
    assert first["regret"] == evaluate(load(first["path"]), "easy").regret
    assert json.loads(run("evaluate", first["path"], "--json"))["regret"] == first["regret"]
    with pytest.raises(ValueError, match="--force"):
        run(*train, "--out", first["path"])

    model = PPO("MlpPolicy", make_vec_env("easy"), seed=0)
    model.save("[red]mine $x^$.zip")
    with pytest.raises(ValueError, match="--observation is required"):
        run("evaluate", "[red]mine $x^$.zip", "--task", "easy")
    printed = run(
        "compare",
        first["path"],
        "[red]mine $x^$.zip",
        "sprt",
        "--task",
        "easy",
        "--observation",
        "belief",
    )
    assert "[red]mine $x^$" in printed
    assert f"{evaluate(model, model.get_env()).regret:.5f}" in printed
    assert len(list(tmp_path.glob("runs/compare/*.png"))) == 4


def test_a_file_of_sb3s_needs_its_task_and_says_how_it_was_scored():
    model = DQN("MlpPolicy", make_vec_env("costly"), seed=0, buffer_size=10)
    model.exploration_rate = 0.3
    model.save("dqn.zip")
    with pytest.raises(ValueError, match="--task is required"):
        run("evaluate", "dqn.zip", "--observation", "belief")
    with pytest.raises(ValueError, match=r"--task is required for dqn\.zip"):
        run("compare", "ppo-classic", "dqn.zip", "--observation", "belief")
    command = "evaluate", "dqn.zip", "--task", "costly", "--observation", "belief"
    assert "scored with no wrappers" in run(*command)
    drawn = json.loads(run(*command, "--stochastic", "--json"))
    assert drawn["loss"] == pytest.approx(
        evaluate(model, model.get_env(), deterministic=False).loss
    )
    assert "no wrappers" in drawn["note"] and drawn["discounting_regret"] == pytest.approx(
        0.009619, 1e-3
    )


def test_an_agent_on_another_task_and_with_its_own_beliefs():
    agent = load("ppo-classic")
    for extra, believes in [((), None), (("--believes", "ppo-classic"), "classic")]:
        found = json.loads(run("evaluate", "ppo-classic", "--task", "easy", "--json", *extra))
        assert found["loss"] == evaluate(agent, "easy", believes=believes).loss
        assert ("believes" in found) == bool(believes)


def test_a_function_brings_its_wrapped_env(tmp_path):
    (tmp_path / "stacked_rule.py").write_text(
        "import gymnasium as gym\n"
        "def make():\n"
        "    env = gym.wrappers.FrameStackObservation(gym.make('dsprt/Easy-v0'), 2)\n"
        "    return lambda stack: 0 if stack[-1, 0] == 0 else 1 + int(stack[-1, 1] > 0), env\n"
    )
    found = json.loads(run("evaluate", "stacked_rule.py:make", "--episodes", 50, "--json"))
    assert found["loss"] == pytest.approx(0.355, abs=0.01) and "was simulated" in found["note"]


def test_two_files_of_one_name_are_two_policies(tmp_path):
    for folder, action in [("a", 1), ("b-2", 2)]:
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "my-agent.py").write_text(f"make = lambda: lambda seen: {action}")
    sources = ["a/my-agent.py:make", "b-2/my-agent.py:make"]
    found = assessed(sources, "skewed", {}, "belief", False, None, None)
    assert [each.result.loss for each in found.breakdowns.values()] == pytest.approx([0.35, 0.65])


def test_a_file_named_like_a_reference_keeps_its_own_figures():
    agent = load("ppo-easy")
    agent.save("optimal.dsprt")
    rows = [line.split()[:2] for line in run("evaluate", "optimal.dsprt").splitlines() if line]
    assert ["optimal.dsprt", f"{evaluate(agent, 'easy').regret:.5f}"] in rows
    assert ["optimal", "0.00000"] in rows


@pytest.mark.parametrize("out", [(), ("--out", "runs/q-learning-easy-seed0.dsprt")])
def test_two_trainings_at_once_keep_both_agents(out, monkeypatch, tmp_path):
    def while_another_saves(*arguments, **options):
        (tmp_path / "runs/q-learning-easy-seed0.dsprt").write_text("the other one")
        return load("ppo-easy")

    monkeypatch.setattr("dsprt_agents.train", while_another_saves)
    command = "train", "easy", "--agent", "q-learning", "--set", "explore_wait=.4", "--json", *out
    assert load(json.loads(run(*command))["path"]).problem == TASKS["easy"]
    assert (tmp_path / "runs/q-learning-easy-seed0.dsprt").read_text() == "the other one"


def test_demo(tmp_path):
    printed = run("demo", "easy", "--steps", 100_000, "--workers", 1)
    agent = load(next(tmp_path.glob("runs/demo/agents/easy-ppo-2-*")))
    (line,) = (line for line in printed.splitlines() if "seed 2" in line)
    assert f"{evaluate(agent, 'easy').regret:.5f}" in line
    assert "optimal" in printed and "sprt-cutoff" in printed
    for name in ("thresholds.png", "learning-curves.png", "report.html"):
        assert (tmp_path / "runs/demo" / name).stat().st_size > 10_000


def test_figures_replace_only_their_own_files(tmp_path):
    run("figures")
    assert {path.name for path in tmp_path.glob("figures/*.png")} == set(FIGURES)
    (tmp_path / "figures/timer.png").write_text("mine")
    with pytest.raises(ValueError, match=r"timer\.png was not written by dsprt"):
        run("figures")
