import pytest
from support import ROOT

from dsprt_env import SUITE, TASKS, Problem
from dsprt_experiments.bench.requests import AgentRequest, requested_runs
from dsprt_experiments.bench.runs import RunSpec, Variation
from dsprt_experiments.bench.sweep import read_sweep

SMALLEST = 'tasks = ["easy"]\nagents = ["ppo"]\nseeds = [0, 1, 2]\n'


@pytest.fixture
def read(tmp_path):
    def read(text, encoding="utf-8"):
        (tmp_path / "sweep.toml").write_bytes(text.encode(encoding))
        return read_sweep(tmp_path / "sweep.toml")

    return read


def test_as_notepad_saves_it_and_people_type_it(read):
    typed = (
        SMALLEST.replace("\n", "\r\n")
        .replace("easy", "Easy")
        .replace("ppo", "PPO")
        .replace("seeds", "Seeds")
    )
    assert read(typed, "utf-8-sig") == read(SMALLEST)
    with pytest.raises(ValueError, match="save it with the encoding UTF-8"):
        read(SMALLEST, "utf-16")


def test_the_product_of_everything(read):
    runs = read("""
        tasks = ["easy", {name = "dear", base = "easy", time_cost = 0.02}]
        agents = ["ppo", {agent = "dqn", name = "wide", overrides = {width = 99}, seeds = [7]}]
        observations = ["belief", "counts"]
        seeds = [0, 1, 2]
        overrides = {learning_rate = 0.001}
    """)
    assert len({run.key for run in runs}) == len(runs) == 2 * 2 * (3 + 1)
    last = runs[-1]
    assert (last.task, last.agent, last.observation, last.seed) == ("dear", "wide", "counts", 7)
    assert last.problem == TASKS["easy"].replace(time_cost=0.02)
    assert (last.recipe["width"], last.overrides["learning_rate"]) == (99, 0.001)


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("seeds", "seed", "unknown keyword 'seed'"),
        ("[0, 1, 2]", "[]", "seeds must be"),
        ("seeds = [0, 1, 2]", "", "seeds is required"),
        ("[0, 1, 2]", "[0, 0]", "twice"),
        ("[0, 1, 2]", "[true]", "seeds must be"),
        ('"ppo"', '"sac"', "agents: unknown agent 'sac'"),
        ('"ppo"', '{agent = "ppo", overrides = {lr = 1}}', "unknown ppo setting 'lr'"),
        ('"ppo"', '{agent = "ppo-assisted", track = "model-free"}', "track is only for"),
        ('"ppo"', '"ppo", {agent = "dqn", name = "ppo", seeds = [9]}', "share the name"),
        ('"ppo"', '"no_such_module:train"', "No module named"),
        ('"ppo"', '"json:loads"', "function.task, observation, seed"),
        ('"easy"', '"eazy"', "tasks: unknown task 'eazy'"),
        ('"easy"', '{name = "x", q0 = 2}', "tasks: q0 must be"),
        ('"easy"', "{q0 = 0.2}", "tasks: name must be"),
        ('"easy"', '{name = "x", vary = {q0 = 0.2}}', "vary must give"),
        ('"easy"', '{name = "x", vary = {q0 = [0.2], q1 = [0.6, 0.7]}}', "of one length"),
        ('"easy"', '{name = "x", vary = {q0 = [0.2, 0.2]}}', "listed twice"),
        ('"easy"', '{name = "fixed", vary = {"deadline.mean" = [9]}}', "unknown keyword 'mean'"),
        ('"ppo"', '"nowhere.py"', "no file nowhere.py"),
        ("seeds", "budgets = [0.5]\nseeds", "budgets must be"),
        ("seeds", "budgets = [1e5]\noverrides = {steps = 1e6}\nseeds", "both budgets and steps"),
        ("]\nagents", "\nagents", "line 2.*agents = "),
    ],
)
def test_mistakes_are_named(read, old, new, words):
    with pytest.raises(ValueError, match=rf"sweep\.toml: .*{words}"):
        read(SMALLEST.replace(old, new))


def test_a_huge_sweep_is_refused(read):
    with pytest.raises(ValueError, match="seeds must be a list of 1 to 1,000"):
        read(SMALLEST.replace("[0, 1, 2]", str(list(range(1001)))))
    with pytest.raises(ValueError, match="at most 50,000 runs"):
        many = f"seeds = {list(range(1000))}\nbudgets = [1, 2, 3, 4, 5, 6]"
        read(f'tasks = ["suite"]\nagents = ["ppo"]\n{many}')


@pytest.mark.parametrize("name", ["results", "ablation", "own-agent", "horizon", "memory"])
def test_the_committed_sweeps_are_valid(name):
    assert read_sweep(ROOT / f"experiments/sweeps/{name}.toml")


def test_every_setting_is_in_the_key(read):
    task = '{name = "x", deadline = "gamma:mean=9,std=2"}'
    tasks = task, task.replace("gamma", "normal"), task.replace("9", "8")
    assert len({read(SMALLEST.replace('"easy"', each))[0].key for each in tasks}) == 3


def test_a_key_is_pinned():
    """If this fails, every stored run would be trained again."""
    recipe = {"algorithm": "q-learning", "steps": 1000}
    fields = {"task": "easy", "problem": TASKS["easy"], "agent": "q", "observation": "belief"}
    fields |= {"track": "model-free", "seed": 3, "budget": 1000}
    user = {"target": "mine:train", "options": {"width": 8}, "source_hash": "0", "takes_run": True}
    assert RunSpec(**fields, user=user).key == "easy-q-3-33726e256ce0cc2f"
    assert RunSpec(**fields, recipe=recipe).key == "easy-q-3-68f0820961679839"

    class LaterProblem(Problem):
        lapses: float = 0

    class LaterSpec(RunSpec):
        device: str = "cpu"

    later = LaterSpec(**{**fields, "problem": LaterProblem(**dict(TASKS["easy"]))}, recipe=recipe)
    assert later.key == RunSpec(**fields, recipe=recipe).key != later.replace(device="gpu").key


def test_a_changed_default_reuses_no_run(read):
    (spec, *_) = read(SMALLEST)
    older = {name: value for name, value in spec.recipe.items() if name != "depth"}
    assert spec.agrees_with(spec.replace(recipe=older))
    assert not spec.agrees_with(spec.replace(recipe={**older, "depth": 7}))


def test_budgets(read, tmp_path):
    (tmp_path / "mine.py").write_text("def old(a, b, c): ...\ndef new(a, b, c, run): ...")
    agents = '"ppo", {agent = "dqn", budgets = [50_000]}, "mine:old", "mine.py:new"'
    runs = read(f'tasks = ["long"]\nagents = [{agents}]\nseeds = [0]\nbudgets = [1e5, 1_000_000]')
    assert [(run.agent, run.budget) for run in runs] == [
        *(("ppo", 10**5), ("ppo", 10**6), ("dqn", 50_000)),
        *(("mine:old", None), ("mine:new", 10**5), ("mine:new", 10**6)),
    ]
    assert all(run.recipe["steps"] == run.budget for run in runs[:3])
    assert read(SMALLEST + "overrides = {steps = 70_000}")[0].budget == 70_000


@pytest.mark.parametrize(
    ("table", "tasks"),
    [
        ('name = "Easy", time_cost = 0.02', {"easy (time_cost=0.02)": {"time_cost": 0.02}}),
        ('name = "easy", q0 = 0.35', {"easy": {}}),
        (
            'base = "easy", vary = {deadline.mean = [10, 40.5], q0 = [0.1, 0.2]}',
            {
                "easy (deadline.mean=10)": {"deadline": "gamma:mean=10,std=5", "q0": 0.1},
                "easy (deadline.mean=40.5)": {"deadline": "gamma:mean=40.5,std=5", "q0": 0.2},
            },
        ),
        (
            'name = "kinds", base = "easy", vary = {deadline = ["none"]}',
            {"kinds (deadline=none)": {"deadline": "none"}},
        ),
        (
            'name = "sharp", base = "easy", deadline.std = 1',
            {"sharp": {"deadline": "gamma:mean=20,std=1"}},
        ),
    ],
)
def test_a_tasks_table(read, table, tasks):
    runs = read(SMALLEST.replace('"easy"', f"{{{table}}}"))
    expected = {name: TASKS["easy"].replace(**changes) for name, changes in tasks.items()}
    assert {run.task: run.problem for run in runs} == expected


def test_an_agent_may_name_a_series(read):
    runs = read("""
        tasks = ["easy", {name = "Haste", vary = {"time_cost" = [0.1, 0.2]}}]
        agents = [{agent = "ppo", tasks = ["haste"]}]
        seeds = [0]
    """)
    assert [run.variation for run in runs] == [
        Variation(series="Haste", parameter="time_cost", value=value) for value in (0.1, 0.2)
    ]


@pytest.mark.parametrize(
    ("imports", "edited"),
    [
        ("import near", "near.py"),
        ("import near", "lab/far.py"),
        ("from lab.far import LEVEL", "lab/deep.py"),
        ("from lab.far import LEVEL", "lab/__init__.py"),
        ("def later():\n    import near", "near.py"),
        ("import importlib\nlater = lambda: importlib.import_module('ne' + 'ar')", "near.py"),
        ("import sys\nsys.path.append(__file__[:-7] + 'lab')\nimport deep", "lab/deep.py"),
    ],
)
def test_an_edit_to_any_imported_module_is_a_new_run(read, tmp_path, imports, edited):
    (tmp_path / "lab").mkdir()
    files = {"near.py": "import lab.far", "lab/far.py": "from .deep import LEVEL"}
    files |= {"lab/deep.py": "LEVEL = 1", "lab/__init__.py": "", "lab/unused.py": ""}
    for name, text in {**files, "mine.py": f"{imports}\ndef train(a, b, c): ..."}.items():
        (tmp_path / name).write_text(text)
    sweep = SMALLEST.replace("ppo", "mine:train")
    before = read(sweep)[0].key
    (tmp_path / "lab/unused.py").write_text("# edited")
    assert (read(sweep)[0].key == before) == ("importlib" not in imports)
    (tmp_path / "lab/unused.py").write_text("")
    (tmp_path / edited).write_text(files[edited] + "\n# edited")
    assert read(sweep)[0].key != before


def test_a_run_has_the_code_that_its_sweep_began_with(read, tmp_path):
    (tmp_path / "data.txt").write_text("beside")
    (tmp_path / "mine.py").write_text(
        "import pathlib, near\n"
        "def train(*_): return near.LEVEL, pathlib.Path(__file__).with_name('data.txt').read_text()"
    )
    agents = []
    for level in (1, 2):
        (tmp_path / "near.py").write_text(f"LEVEL = {level}")
        agents.append(read(SMALLEST.replace("ppo", "mine.py"))[0].user)
    for level, agent in enumerate(agents, 1):
        with agent.function(tmp_path / f"copy {level}") as function:
            assert function() == (level, "beside")


def test_an_agent_from_the_command_line(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "pqn.py").write_text("def train(a, b, c, run): ...")  # a user's changed copy
    request = AgentRequest(["pqn.py"], None, None, None, None, None)
    specs, origin = requested_runs(None, request)
    assert [(run.task, run.budget, run.seed) for run in specs] == [
        (task, 10**6, seed) for task in SUITE for seed in range(100, 105)
    ]
    assert (origin.name, origin.command) == ("pqn on the suite", "dsprt bench --agent pqn.py")
    memory = ROOT / "experiments/sweeps/memory.toml"
    series, origin = requested_runs(memory, request._replace(budget=[1e5]))
    assert {(run.observation, run.budget, run.user.source_hash) for run in series} == {
        ("sample", 10**5, specs[0].user.source_hash)
    }
    assert origin.command.endswith("memory.toml --agent pqn.py --budget 100000")
    with pytest.raises(ValueError, match="--budget goes with --agent"):
        requested_runs(memory, request._replace(agent=None, budget=[1e5]))


def test_the_task_option_chooses_among_a_sweep_files_tasks(tmp_path):
    tasks = '"easy", {name = "dear", base = "easy", time_cost = 0.02}'
    (tmp_path / "sweep.toml").write_text(SMALLEST.replace('"easy"', tasks))
    request = AgentRequest(["dqn"], None, ["Dear"], None, None, None)
    specs, _ = requested_runs(tmp_path / "sweep.toml", request)
    assert {run.problem for run in specs} == {TASKS["easy"].replace(time_cost=0.02)}


@pytest.mark.parametrize("name", ["horizon", "memory"])
def test_a_series_samples_one_problem_ever_more_finely(name):
    long = TASKS["long"]
    for problem in {run.problem for run in read_sweep(ROOT / f"experiments/sweeps/{name}.toml")}:
        finer = problem.deadline.mean / long.deadline.mean
        assert problem.deadline.std == pytest.approx(long.deadline.std * finer)
        assert problem.time_cost == pytest.approx(long.time_cost / finer, rel=1e-5)
        drift = (long.q1 - 0.5) / finer**0.5
        assert (problem.q0, problem.q1) == pytest.approx((0.5 - drift, 0.5 + drift), abs=1e-6)
