"""Times engines on the workloads, in turn, since a machine's speed drifts."""

import json
import statistics
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

import click


def one_round(engine: str, python: str) -> dict[str, float]:
    script = Path(__file__).resolve().with_name(f"on_{engine}.py")
    with tempfile.TemporaryDirectory() as folder:
        figures: dict[str, float] = json.loads(
            subprocess.check_output([python, script], cwd=folder)
        )
    return figures


@click.command()
@click.argument("peers", nargs=-1, type=click.Choice(["restate", "dbos", "temporal"]))
@click.option("--python", default=sys.executable, help="One that has the packages of peers.txt.")
@click.option("--rounds", default=5)
def main(peers: tuple[str, ...], python: str, rounds: int) -> None:
    engines = {"surefoot": sys.executable} | dict.fromkeys(peers, str(Path(python).absolute()))
    table: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for _ in range(rounds):
        for engine, interpreter in engines.items():
            for workload, figure in one_round(engine, interpreter).items():
                table[workload][engine].append(figure)
    print(f"Medians and ranges of {rounds} rounds, each on a new server:")
    for workload, row in table.items():
        print(workload)
        for engine, figures in row.items():
            middle, low, high = statistics.median(figures), min(figures), max(figures)
            print(f"    {engine:<10}{middle:>9.4g}   ({low:.4g} to {high:.4g})")


if __name__ == "__main__":
    main()
