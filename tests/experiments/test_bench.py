import codecs
import csv
import os
import shutil
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pytest
from support import DSPRT, ROOT, dsprt, skip_on_windows

from dsprt_agents import load
from dsprt_baselines import evaluate
from dsprt_env import TASKS
from dsprt_experiments.bench import lifeline, runner, store
from dsprt_experiments.bench.runner import run_sweep
from dsprt_experiments.bench.sweep import Sweep, read_sweep
from dsprt_experiments.bench.worker import Finished, execute
from dsprt_experiments.cli.sweeps import run_with_progress

OWN_AGENTS = """
import os, pathlib, subprocess, sys, time
import gymnasium as gym, numpy as np
from dsprt_baselines import ThresholdRule, evaluate

class Halved(gym.ObservationWrapper):
    def observation(self, seen):
        return seen / 2

def rule(task, observation, seed, cutoff=8):
    from helpers.levels import LOWER
    return ThresholdRule(LOWER, 0.8, cutoff + seed)

def in_subprocesses(task, observation, seed, run):
    envs = gym.vector.AsyncVectorEnv([run.make, lambda: Halved(run.make())])
    envs.reset()
    for _ in range(10):  # every other one only restarts the episodes
        envs.step(np.array([1, 1]))
    (run.folder / "by hand.txt").write_text("10")
    return rule(task, observation, seed)  # and the processes are left running

def computes_elsewhere(task, observation, seed):
    busy = "import time\\nwhile time.process_time() < 0.5: pass\\nprint(flush=True); input()"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    policy = rule(task, observation, seed)
    sys.helper = subprocess.Popen([sys.executable, "-c", busy], **pipes)
    sys.helper.stdout.readline()
    return policy

def closes_its_env(task, observation, seed, run):
    from stable_baselines3 import A2C
    from stable_baselines3.common.vec_env import DummyVecEnv, SubprocVecEnv
    makers = [lambda: Halved(run.make())]
    model = A2C("MlpPolicy", SubprocVecEnv(makers), seed=0).learn(10)
    model.get_env().close()
    (run.folder / "by hand.txt").write_text("10")
    drawn = evaluate(model, DummyVecEnv(makers), deterministic=False)
    (run.folder / "regret.txt").write_text(str(drawn.regret))
    return model

def raises(task, observation, seed):
    raise RuntimeError("no good")

def dies(task, observation, seed):
    os._exit(1)

def gated(task, observation, seed, folder, helper):
    if seed and helper and not pathlib.Path(folder, "open").exists():
        subprocess.Popen([sys.executable, "-c", "import time; time.sleep(200)"])
    pathlib.Path(folder, f"began-{seed}-{os.getpid()}").touch()
    while seed and not pathlib.Path(folder, "open").exists():
        time.sleep(0.05)
    return rule(task, observation, seed)
"""


def tabular(seeds=(0, 1), **overrides):
    overrides = {"steps": 100_000, **overrides}
    return Sweep(tasks=["easy"], agents=["q-learning"], seeds=seeds, overrides=overrides).runs()


def rows(folder):
    with (folder / "results.csv").open(encoding="utf-8-sig") as file:
        return [{**row, "cpu_seconds": None} for row in csv.DictReader(file)]


def until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def own_sweep(folder, agents, seeds="[0]"):
    (folder / "mine.py").write_text(OWN_AGENTS)
    (folder / "helpers").mkdir(exist_ok=True)
    (folder / "helpers/levels.py").write_text("LOWER = 0.2")
    (folder / "sweep.toml").write_text(f'tasks = ["easy"]\nagents = [{agents}]\nseeds = {seeds}')
    return folder / "sweep.toml"


def gated_sweep(folder, helper="false"):
    overrides = f"{{folder = '{folder}', helper = {helper}}}"
    return own_sweep(folder, f"{{agent = 'mine:gated', overrides = {overrides}}}", "[0, 1, 2]")


def all_gone(processes):
    with suppress(psutil.NoSuchProcess):
        return all(not p.is_running() or p.status() == psutil.STATUS_ZOMBIE for p in processes)


def test_results_do_not_depend_on_the_number_of_workers(tmp_path):
    specs = Sweep(
        tasks=["easy"], agents=["ppo"], seeds=[0, 1, 2], overrides={"steps": 50_000}
    ).runs()
    for workers in (1, 2):
        run_sweep(specs, tmp_path / str(workers), workers)
    assert rows(tmp_path / "1") == rows(tmp_path / "2")
    agent, row = load(tmp_path / "1/agents" / f"{specs[2].key}.dsprt"), rows(tmp_path / "1")[2]
    assert float(row["regret"]) == evaluate(agent, "easy").regret
    assert float(row["stochastic_regret"]) == evaluate(agent, "easy", deterministic=False).regret


def test_only_what_is_missing_or_changed_is_run(tmp_path):
    assert run_sweep(tabular(), tmp_path, 1).reused == 0
    assert run_sweep(tabular(seeds=(0, 1, 2)), tmp_path, 1).reused == 2
    before = rows(tmp_path)
    assert run_sweep(tabular(explore_wait=0.1), tmp_path, 1).reused == 0
    assert len(rows(tmp_path)) == 2 and rows(tmp_path) != before[:2]
    assert run_sweep(tabular(seeds=(0, 1, 2)), tmp_path, 1).reused == 3
    assert rows(tmp_path) == before


def test_a_large_sweep_has_in_memory_what_a_report_would_read(tmp_path, monkeypatch):
    monkeypatch.setattr(runner, "MOST_RUNS_DRAWN", 1)
    trained, resumed = (run_sweep(tabular(), tmp_path, 1).sweep for _ in range(2))
    assert trained == resumed == store.read_folder(tmp_path, most_drawn=1)
    assert [bool(run.curve) for run in trained.runs] == [True, False]
    assert all(run.curve and run.thresholds for run in store.read_folder(tmp_path).runs)


def test_failures_are_reported_and_stop_nothing(tmp_path):
    sweep = own_sweep(tmp_path, '"mine:raises", "mine:dies", "mine:rule"')
    done = dsprt("bench", sweep, "--out", tmp_path / "out", "--workers", 1, check=False)
    assert done.returncode == 1 and "Traceback" not in done.stderr
    assert "RuntimeError: no good" in done.stderr and "worker process died" in done.stderr
    assert [row["agent"] for row in rows(tmp_path / "out")] == ["mine:rule"]
    raised, died = store.read_folder(tmp_path / "out").missing
    assert (raised.agent, raised.problem, raised.seed) == ("mine:raises", TASKS["easy"], 0)
    assert (raised.cause, died.cause) == ("RuntimeError: no good", "its worker process died")


def test_steps_in_subprocesses_count(tmp_path):
    specs = read_sweep(own_sweep(tmp_path, '"mine:in_subprocesses", "mine:closes_its_env"'))
    result = run_sweep(specs, tmp_path / "out", 1)
    assert not result.failures
    for run in result.runs:
        files = tmp_path / "out/files" / run.spec.key
        assert run.counted and run.steps == int((files / "by hand.txt").read_text())
    assert run.stochastic.regret == pytest.approx(float((files / "regret.txt").read_text()), 1e-6)


def test_cpu_seconds_include_subprocesses(tmp_path):
    (spec,) = read_sweep(own_sweep(tmp_path, '"mine:computes_elsewhere"'))
    assert execute(spec).run.cpu_seconds > 0.45
    sys.helper.communicate(b"\n")


def test_resuming_says_that_a_library_has_changed(tmp_path, capsys):
    (spec,) = tabular(seeds=[0])
    run = execute(spec).run
    store.Store(tmp_path).add(spec.key, run.replace(versions={**run.versions, "numpy": "1.0"}))
    run_with_progress([spec], tmp_path, 1, None, as_json=False)
    assert "made with numpy 1.0, and other versions" in capsys.readouterr().err


def test_a_worker_whose_sweep_died_as_it_started_ends(tmp_path):
    sweep = subprocess.Popen([sys.executable, "-c", ""])
    sweep.wait()
    tie = f"tie_to_sweep({sweep.pid}, {str(tmp_path)!r})"
    code = f"from {lifeline.__name__} import *; {tie}; time.sleep(200)"
    assert subprocess.run([sys.executable, "-c", code], timeout=100).returncode == 1
    assert not tmp_path.exists()


def test_a_table_that_is_open_in_excel(tmp_path, monkeypatch):
    tasks = [{"name": "pressé", "base": "easy", "vary": {"deadline.mean": [10, 15]}}]
    specs = Sweep(tasks=tasks, agents=["q-learning"], seeds=[0], budgets=[5000]).runs()
    run_sweep(specs[:1], tmp_path, 1)
    replace = Path.replace

    def as_on_windows(path, target):
        if target.name == "results.csv":
            raise PermissionError(13, "Access is denied")
        return replace(path, target)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", as_on_windows)
        spare = run_sweep(specs, tmp_path, 1).table
    content = spare.read_bytes()
    assert spare.name == "results-2.csv" and content.startswith(codecs.BOM_UTF8)
    assert run_sweep(specs, tmp_path, 1).reused == 2
    assert not spare.exists() and (tmp_path / "results.csv").read_bytes() == content
    columns = "task", "series", "deadline.mean", "q0", "budget", "steps"
    assert [rows(tmp_path)[1][name] for name in columns] == [
        *("pressé (deadline.mean=15)", "pressé", "15.0", "0.35", "5000", "5000")
    ]


@pytest.mark.parametrize("killed", [False, True])
def test_a_stopped_sweep_carries_on(tmp_path, killed):
    if not killed:
        skip_on_windows("way to send Ctrl-C to one process")
    command = "bench", gated_sweep(tmp_path, "true"), "--out", tmp_path / "out", "--workers", "1"
    process = subprocess.Popen([*DSPRT, *command], stderr=subprocess.PIPE, text=True)
    until(lambda: any(tmp_path.glob("began-1-*")))
    with pytest.raises(ValueError, match="another sweep is running"):
        run_sweep(tabular(), tmp_path / "out")
    children = psutil.Process(process.pid).children(recursive=True)
    process.kill() if killed else process.send_signal(signal.SIGINT)
    message = process.communicate(timeout=60)[1]
    assert killed or (process.returncode == 130 and "Traceback" not in message)
    until(lambda: all_gone(children))
    (tmp_path / "open").touch()
    assert "1 of 3 runs were already" in dsprt(*command).stderr
    assert len(rows(tmp_path / "out")) == 3 and len(list(tmp_path.glob("began-0-*"))) == 1


def test_a_full_disk_loses_only_the_run_being_written(tmp_path, monkeypatch):
    def fsync(descriptor):
        if any(tmp_path.glob("runs/*.json")):
            raise OSError(28, "No space left on device")

    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
        patch.setattr(os, "fsync", fsync)
        run_sweep(tabular(), tmp_path, 1)
    assert run_sweep(tabular(), tmp_path, 1).reused == 1
    assert len(rows(tmp_path)) == 2 and not any(tmp_path.rglob("*partial"))


@pytest.mark.parametrize("name", ["results.csv", store.MANIFEST])
def test_users_files_are_never_overwritten(tmp_path, name):
    (tmp_path / name).write_text("{}")
    with pytest.raises(ValueError, match=name):
        run_sweep(tabular(), tmp_path)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["{}"]


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda text: text[:200], ""),
        (lambda text: text.replace('"regret": 0.0', '"regret": 0.00'), "changed after"),
        (lambda text: text.replace('"format_version": 1', '"format_version": 9'), "upgrade dsprt"),
    ],
)
def test_damaged_runs_are_named(tmp_path, change, words):
    shutil.copytree(ROOT / "tests/fixtures/format-1/sweep", tmp_path / "sweep")
    path = next(tmp_path.glob("sweep/runs/*.json"))
    path.write_text(change(path.read_text()))
    with pytest.raises(ValueError, match=f"{path.name}.*{words}"):
        store.Store(tmp_path / "sweep").run(path.stem)


def test_the_example_agent_learns():
    (spec, *_) = (run for run in read_sweep(ROOT / "experiments/sweeps/own-agent.toml") if run.user)
    result = execute(spec)
    assert isinstance(result, Finished), result.details
    run = result.run
    assert run.greedy.score > 0.9 and len(run.curve) == 20
    assert run.ranked_budget == 100_000 and 98_000 < run.steps <= 100_000


def test_a_dask_cluster_that_loses_a_worker(tmp_path):
    from distributed import LocalCluster

    (forking,) = read_sweep(own_sweep(tmp_path, '"mine:in_subprocesses"'))
    specs = [*read_sweep(gated_sweep(tmp_path)), *tabular(), forking]
    (tmp_path / "mine.py").unlink()  # workers get the code from the sweep, not from a shared disk
    shutil.rmtree(tmp_path / "helpers")
    private = {
        "host": "127.0.0.1",
        "dashboard_address": None,
        "worker_dashboard_address": "127.0.0.1:0",
    }
    scheduler = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(
        n_workers=2, threads_per_worker=1, scheduler_kwargs=scheduler, **private
    ) as cluster:
        from concurrent.futures import ThreadPoolExecutor

        with ThreadPoolExecutor() as pool:
            sweep = pool.submit(
                run_sweep, specs, tmp_path / "dask", None, cluster.scheduler_address
            )
            try:
                until(lambda: any(tmp_path.glob("began-[12]-*")) or sweep.done())
                victim = next(tmp_path.glob("began-[12]-*")).name.split("-")
                psutil.Process(int(victim[2])).kill()
            finally:
                (tmp_path / "open").touch()
            assert not sweep.result(200).failures
    assert len(list(tmp_path.glob(f"began-{victim[1]}-*"))) == 2
    assert (tmp_path / "dask/files" / forking.key / "by hand.txt").read_text() == "10"
    assert rows(tmp_path / "dask")[-1]["steps"] == "10"
    run_sweep(specs[:-1], tmp_path / "local", 1)
    assert rows(tmp_path / "dask")[:-1] == rows(tmp_path / "local")
