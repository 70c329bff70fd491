"""Time and memory to read a large CSV, learn from it and judge a policy, each log in a process of its own.

python benchmarks/log_speed.py [PART OF A LOG'S NAME]
"""

import multiprocessing
import resource
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import duckdb
import numpy as np
from simulated_cohorts import nonlinear
from timing import header

import tabrl

# Rows, states, actions, steps in an episode, whether the labels are text, and whether the rows are dated.
LOGS = {
    "1,000 states, 10 actions": (10**7, 1000, 10, 10, False),
    "the same, a tenth of the rows": (10**6, 1000, 10, 10, False),
    "100,000 states, 2 actions": (10**7, 10**5, 2, 10, False),
    "100,000 states, 1,000 actions": (10**7, 10**5, 1000, 10, False),
    "the same, with text labels": (10**7, 10**5, 1000, 10, True),
    "episodes of 1 step": (10**7, 1000, 10, 1, False),
    "the same, with timestamps and no probabilities": (10**7, 1000, 10, 1, False, True),
    "episodes cut at 100,000 steps": (10**7, 1000, 10, 10**5, False),
}


COVARIATES = "a million single decisions with 20 covariates"


def write(path: Path, rows: int, n_states: int, n_actions: int, length: int, text: bool, dated: bool = False) -> None:
    """A uniform logger, in a task where one action of each state pays more."""
    duckdb.execute("SET enable_progress_bar = false")
    name = "'n' || " if text else ""
    last = (
        "make_timestamp(1_700_000_000_000_000 + 1_000_000 * i) AS timestamp"
        if dated
        else f"1 / {n_actions} AS probability"
    )
    state = f"hash(i) % {n_states}"
    action = f"hash(i, 'action') % {n_actions}"
    duckdb.execute(
        f"""COPY (SELECT i // {length} AS episode, {name}{state} AS state, {name}{action} AS action,
            round(hash(i, 'noise') % 10000 / 10000 + ({state} % {n_actions} = {action})::INT / 2, 4) AS reward,
            {name}hash(i + 1) % {n_states} AS next_state, i % {length} = {length - 1} AND {length < 1000} AS terminated,
            {last} FROM range({rows}) AS steps(i)) TO ?""",
        [str(path)],
    )


def write_covariates(path: Path, rows: int = 10**6, columns: int = 20) -> None:
    """Nonlinear confounding, and an effect of ±0.5 by the sign of one covariate."""
    population = replace(nonlinear(columns, 0), effect=lambda x: 0.5 * np.sign(x[:, 7]))
    table = population.table(np.random.default_rng(0), rows).round(6)
    duckdb.execute("SET enable_progress_bar = false")
    duckdb.from_df(table).to_csv(str(path))


def measure(name: str, path: Path) -> None:
    marks = [time.perf_counter()]
    began = time.process_time()
    log = tabrl.read_log(
        path, **({"state": [f"x{at}" for at in range(20)], "bandit": True} if name == COVARIATES else {})
    )
    marks.append(time.perf_counter())
    tabrl.train(log, seed=0)
    marks.append(time.perf_counter())
    learning = f"{time.process_time() - began:.1f} s | {peak()}"
    first, second = log.actions[:2]
    tabrl.evaluate(log, lambda state: {first: 0.7, second: 0.3})
    marks.append(time.perf_counter())
    tabrl.evaluate(log, "uniform")
    marks.append(time.perf_counter())
    read, learn, *judge = (stop - start for start, stop in pairwise(marks))
    print(f"| {name} | {read:.1f} s | {learn:.1f} s | {learning} | {max(judge):.1f} s | {peak()} |", flush=True)


def peak() -> str:
    unit = 1 if sys.platform == "darwin" else 1024
    return f"{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e9:.2f} GB"


def apart(function, *arguments) -> None:
    process = multiprocessing.get_context("spawn").Process(target=function, args=arguments)
    process.start()
    process.join()


def main(part: str = "") -> None:
    header("Log", "Read", "Learn", "CPU time of both", "Peak so far", "Evaluate", "Peak")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "log.csv")
        for name in filter(lambda name: part in name, LOGS):
            apart(write, path, *LOGS[name])
            apart(measure, name, path)
        if part in COVARIATES:
            apart(write_covariates, path)
            apart(measure, COVARIATES, path)
        write(path, 1000, 10, 2, 10, True)
        for command in (["train"], ["evaluate", "--policy", "uniform"]):
            began = time.perf_counter()
            subprocess.run([Path(sys.executable).with_name("tabrl"), *command, path], check=True, capture_output=True)
            print(f"tabrl {command[0]} on 1,000 rows: {time.perf_counter() - began:.2f} s")


if __name__ == "__main__":
    main(*sys.argv[1:])
