"""A sweep's folder: one file for each finished run, its agent, and the list of runs wanted."""

import json
import re
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout
from pydantic import JsonValue

from dsprt_agents.agent import SUFFIX
from dsprt_env import TASKS, Problem
from dsprt_env.support.files import PARTIAL_SUFFIX, write_atomically
from dsprt_env.support.progress import with_progress
from dsprt_env.support.sealing import seal, unseal
from dsprt_env.support.validation import Record
from dsprt_experiments.bench.runs import (
    MissingRun,
    Origin,
    Run,
    RunLabel,
    RunSpec,
    SweepRuns,
    keys_to_draw,
)

FORMAT_VERSION = 2
MAX_STORED_FILE_BYTES = 64 * 2**20
MANIFEST = "sweep.json"
FORMAT_1_COPY = "format-1"

_RUN_IN_WORDS = re.compile(r"(.*) \((belief|counts|sample), seed (\d+)\)")


class Manifest(Record):
    """The latest sweep run in a folder. Runs of earlier ones stay, but are not reported."""

    origin: Origin
    problems: dict[str, Problem]  # by task
    runs: dict[str, RunLabel]  # by key
    failures: dict[str, str]  # by key, the cause


class _Format1Manifest(Record):
    runs: dict[str, str]  # by key, the run in words
    failures: dict[str, str]  # those words again, and the cause


def read_folder(folder: Path, most_drawn: int | None = None) -> SweepRuns:
    """The latest sweep that was run in a folder, of any format.

    Args:
        folder: What `dsprt bench` was given as `--out`.
        most_drawn: How many runs keep their curves, thresholds and maps of regret. By default all.

    Returns:
        Its finished runs, and those that failed or have not finished.

    Raises:
        ValueError: If the folder holds no sweep, or one of its files is damaged.
    """
    store = Store(folder)
    manifest = store.manifest()
    drawn = manifest.runs if most_drawn is None else keys_to_draw(manifest.runs, most_drawn)
    runs, missing, undrawn = [], [], 0
    for key, label in with_progress(list(manifest.runs.items()), "reading runs"):
        if run := store.run(key):
            runs.append(run if key in drawn else run.without_drawings())
            undrawn += key not in drawn
        else:
            problem, cause = manifest.problems.get(label.task), manifest.failures.get(key)
            missing.append(MissingRun(**dict(label), problem=problem, cause=cause))
    return SweepRuns(manifest.origin, runs, missing, undrawn=undrawn)


class Store:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    @contextmanager
    def writing(self) -> Iterator[None]:
        if (self.folder / MANIFEST).exists():
            self.manifest()  # refuses a file of that name that is not ours
        self.folder.mkdir(parents=True, exist_ok=True)
        try:
            lock = FileLock(self.folder / ".dsprt-lock").acquire(timeout=0)
        except Timeout:
            raise ValueError(f"another sweep is running in {self.folder}") from None
        with lock:
            partial = f".*{PARTIAL_SUFFIX}"
            places = [f"{place}/**/" for place in ("runs", "agents", "files", "failures")]
            for place in ("", *places):
                for left_by_a_crash in self.folder.glob(place + partial):
                    left_by_a_crash.unlink()
            self._keep_format_1()
            yield

    def run(self, key: str) -> Run | None:
        path = self._run_file(key)
        if not path.exists():
            return None
        with _reading(path, "delete it to train that run again"):
            return Run(**_unsealed(path))  # format 2 only added fields, with defaults

    def reusable(self, specs: Mapping[str, RunSpec]) -> Iterator[tuple[str, Run]]:
        """The stored runs of these specs, with their keys. One with other settings makes way."""
        for key, spec in with_progress(list(specs.items()), "reading runs"):
            if (run := self.run(key)) and spec.agrees_with(run.spec):
                yield key, run
            elif run:
                self._run_file(key).unlink()

    def add(
        self,
        key: str,
        run: Run,
        agent_file: bytes | None = None,
        own_files: Mapping[str, bytes] | None = None,
    ) -> None:
        """Store a finished run. Its own file goes last, as that is what marks it finished."""
        if agent_file:
            write_atomically(self.folder / "agents" / f"{key}{SUFFIX}", agent_file)
        _write_files(self.folder / "files" / key, own_files or {})
        _write(self._run_file(key), run)
        self._failure_log(key).unlink(missing_ok=True)
        shutil.rmtree(self.folder / "failures" / key, ignore_errors=True)

    def add_failure(self, key: str, log: str, own_files: Mapping[str, bytes]) -> None:
        _write_files(self.folder / "failures" / key, own_files)
        write_atomically(self._failure_log(key), log.encode(errors="replace"))

    def manifest(self) -> Manifest:
        path = self.folder / MANIFEST
        if not path.exists():
            raise ValueError(f"{self.folder} holds no sweep: run dsprt bench --out {self.folder}")
        with _reading(path, "move it away and run the sweep again"):
            fields = _unsealed(path)
            stored = _Format1Manifest(**fields) if _is_format_1(path) else Manifest(**fields)
        return stored if isinstance(stored, Manifest) else self._migrated(stored)

    def write_manifest(
        self, origin: Origin, specs: Mapping[str, RunSpec], failures: Mapping[str, str]
    ) -> None:
        """Record which runs are wanted, by key, and why any of them failed."""
        manifest = Manifest(
            origin=origin,
            problems={spec.task: spec.problem for spec in specs.values()},
            runs={key: spec.label for key, spec in specs.items()},
            failures=failures,
        )
        _write(self.folder / MANIFEST, manifest)

    def _migrated(self, old: _Format1Manifest) -> Manifest:
        finished = {key: run.spec for key in old.runs if (run := self.run(key))}
        problems = {**TASKS, **{spec.task: spec.problem for spec in finished.values()}}
        tracks = {spec.agent: spec.track for spec in finished.values()}
        labels = {}
        for key, words in old.runs.items():
            if key in finished:
                labels[key] = finished[key].label
            elif parts := _RUN_IN_WORDS.fullmatch(words):
                names, observation, seed = parts.groups()
                # Either name may hold " on ", so a task that is known settles where to split.
                known = [task for task in problems if names.endswith(f" on {task}")]
                task = max(known, key=len, default=names.rpartition(" on ")[2])
                agent = names.removesuffix(f" on {task}")
                was_assisted = agent in ("ppo-assisted", "ppo-live")
                track = tracks.get(agent, "assisted" if was_assisted else "model-free")
                labels[key] = RunLabel(
                    task=task, agent=agent, observation=observation, track=track, seed=int(seed)
                )
        failures = {
            key: words.removeprefix(f"{old.runs[key]}: ") for key, words in old.failures.items()
        }
        origin = Origin(name=self.folder.resolve().name)
        return Manifest(origin=origin, problems=problems, runs=labels, failures=failures)

    def _keep_format_1(self) -> None:
        """No run of format 1 is reused, so its sweep is kept in a folder that can be reported."""
        path = self.folder / MANIFEST
        if path.exists() and _is_format_1(path):
            kept = [*self.folder.glob("runs/*.json"), *self.folder.glob("results.csv"), path]
            for file in kept:
                copy = self.folder / FORMAT_1_COPY / file.relative_to(self.folder)
                write_atomically(copy, file.read_bytes())

    def _run_file(self, key: str) -> Path:
        return self.folder / "runs" / f"{Path(key).name}.json"

    def _failure_log(self, key: str) -> Path:
        return self.folder / "failures" / f"{key}.txt"


def _write(path: Path, record: Record) -> None:
    write_atomically(path, seal(record.model_dump(mode="json"), FORMAT_VERSION))


def _write_files(folder: Path, files: Mapping[str, bytes]) -> None:
    for name, content in files.items():
        write_atomically(folder / name, content)


def _unsealed(path: Path) -> dict[str, JsonValue]:
    if path.stat().st_size > MAX_STORED_FILE_BYTES:
        raise ValueError(f"it is larger than {MAX_STORED_FILE_BYTES // 2**20} MiB")
    return unseal(path.read_bytes(), FORMAT_VERSION)


def _is_format_1(manifest: Path) -> bool:
    return bool(json.loads(manifest.read_bytes())["format_version"] == 1)


@contextmanager
def _reading(path: Path, remedy: str) -> Iterator[None]:
    try:
        yield
    except (ValueError, RecursionError) as error:
        raise ValueError(f"cannot read {path}: {error}; {remedy}") from None
