"""Measures gpuhedge's speed and memory, beside the Numba peer on the same cores, and prints a Markdown table.

Usage: python benches/speed.py target/release/gpuhedge [--old BINARY [--old-scenarios FILE ...]] [--only PART ...]
Each time is the best of several runs, and the two sides of a ratio take turns. Run it on an otherwise idle machine.
"""

import argparse
import json
import math
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

HERE = Path(__file__).parent
BENCHMARK, FLAGSHIP = str(HERE / "benchmark.toml"), str(HERE.parent / "scenarios" / "three-quotes.toml")
FLEET = str(HERE / "fleet.toml")
REPEATS = 3
ROUNDS = 5
# A report takes seconds, so one busy moment on the machine spoils its round.
REPORT_ROUNDS = 31


@dataclass(frozen=True)
class Timing:
    seconds: float
    cpu_seconds: float
    megabytes: float
    result: dict[str, Any]


def timed(*command: str) -> Timing:
    """The whole process's wall time and peak memory, and the JSON that it prints."""
    began = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        assert process.stdout
        printed = process.stdout.read()
        usage = os.wait4(process.pid, 0)[2]
    return Timing(
        time.perf_counter() - began, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024, json.loads(printed)
    )


def run(
    scenario: str, *flags: str, report: bool = False, repeats: int = REPEATS, program: Sequence[str] = ()
) -> Timing:
    with tempfile.TemporaryDirectory() as out:
        command = [
            *(program or [sys.argv[1], "run"]),
            scenario,
            "--json",
            "--out",
            out,
            *flags,
            *([] if report else ["--no-report"]),
        ]
        return min((timed(*command) for _ in range(repeats)), key=lambda timing: timing.seconds)


def row(what: str, figure: str) -> None:
    print(f"| {what} | {figure} |", flush=True)


def ratio(rounds: list[tuple[float, float]]) -> str:
    """Each round has its own ratio, because a shared machine's speed drifts."""
    ratios = [above / below for above, below in rounds]
    return f"{statistics.median(ratios):.2f}× ({min(ratios):.2f} to {max(ratios):.2f})"


def against_numba() -> None:
    def at(width: str) -> Timing:
        return run(BENCHMARK, repeats=1, program=["env", f"GPUHEDGE_VECTORS={width}", sys.argv[1], "run"])

    widths = ("widest", "avx2", "baseline")
    rounds = [(timed(sys.executable, str(HERE / "peer.py"), "numba").result, [*map(at, widths)]) for _ in range(ROUNDS)]
    peer = min((peer for peer, _ in rounds), key=lambda result: result["seconds"])
    ours = min((ours[0] for _, ours in rounds), key=lambda timing: timing.seconds)
    row("A million paths: Numba's own timer", f"{peer['seconds']:.2f} s")
    row("A million paths: gpuhedge, whole process", f"{ours.seconds:.2f} s")
    for index, width in enumerate(widths):
        times = [(peer["seconds"], ours[index].seconds) for peer, ours in rounds]
        row(f"Numba's time over gpuhedge's, with {width} vectors", ratio(times))
    sampling = run(BENCHMARK, "--set", "strategy={}")
    row("Numba's time over that of sampling and renting alone", f"{peer['seconds'] / sampling.seconds:.1f}×")
    row("The peak memory of gpuhedge", f"{ours.megabytes:.0f} MB")

    names = [name for name in peer["strategies"] if name != "sign-nothing"]

    def error(result: dict[str, Any], name: str) -> float:
        return float(result["strategies"][name]["savings"]["se"])

    for paths in (round(2 ** (half / 2)) for half in range(24, 41)):
        small = run(BENCHMARK, "--paths", str(paths))
        if all(error(small.result, name) <= error(peer, name) for name in names):
            speed = f"{paths:,} paths in {small.seconds:.2f} s, {peer['seconds'] / small.seconds:.0f}× as fast"
            row("To Numba's standard error on every strategy's mean savings", speed)
            break


def threads() -> None:
    def on(count: int, paths: str = "1M") -> float:
        return run(BENCHMARK, "--threads", str(count), "--paths", paths, repeats=1).seconds

    def apart() -> float:
        with ThreadPoolExecutor() as pool:
            return max(pool.map(on, [1, 1], ["500k", "500k"]))

    rounds = [(on(1), on(2), apart()) for _ in range(ROUNDS)]
    row("Two threads over one", ratio([(one, two) for one, two, _ in rounds]))
    row("Two processes with half the paths each, over one", ratio([(one, two) for one, _, two in rounds]))


def tenfold(what: str, scenario: str, *flags: str) -> None:
    rounds = [(run(scenario, *flags, repeats=1), run(BENCHMARK, repeats=1)) for _ in range(REPEATS)]
    time_taken = ratio([(large.seconds, usual.seconds) for large, usual in rounds])
    row(f"10 × the {what}", f"{time_taken} the time, {max(large.megabytes for large, _ in rounds):.0f} MB")


def scaling() -> None:
    tenfold("paths", BENCHMARK, "--paths", "10M")
    tenfold("months", BENCHMARK, "--set", "months=360")
    text = Path(BENCHMARK).read_text(encoding="utf-8")
    written = text[text.index("[strategy.") :]
    with tempfile.NamedTemporaryFile("w", suffix=".toml") as file:
        file.write(text + "".join(written.replace("[strategy.", f"[strategy.copy-{copy}-") for copy in range(9)))
        file.flush()
        tenfold("written strategies", file.name)


def examples() -> None:
    row("`three-quotes.toml`, 20,000 paths, `--no-report`", f"{run(FLAGSHIP).seconds:.2f} s")
    row("The same with its report", f"{run(FLAGSHIP, report=True).seconds:.2f} s")


def company() -> None:
    whole = run(FLEET, report=True, repeats=1)
    row(f"`fleet.toml` with its report, on the {whole.result['paths']:,} paths that it chooses", spent(whole))
    row("`optimize` on it", spent(run(FLEET, report=True, repeats=1, program=[sys.argv[1], "optimize"])))


def clauses() -> None:
    exits = [f'held.c00{at}.exit={{ after = 1, fee = "10%" }}' for at in range(10)]
    noise = [f"workload.{name}.burstiness=30%" for name in ("chat", "code", "agents", "search", "etl", "notebooks")]
    for what, settings in (("exit rights on ten contracts", exits), ("30% burstiness on six workloads", noise)):
        sides = [[], [word for setting in settings for word in ("--set", setting)]]
        rounds = [[run(FLEET, "--paths", "2048", *flags, repeats=1).seconds for flags in sides] for _ in range(REPEATS)]
        row(f"The fleet with {what}, over the plain one", ratio([(more, plain) for plain, more in rounds]))


def against_release(old: str, scenarios: Sequence[str]) -> None:
    def compare(what: str, scenario: str, *flags: str, report: bool = False, width: str = "widest") -> None:
        sides = [["env", f"GPUHEDGE_VECTORS={width}", binary, "run"] for binary in (sys.argv[1], old)]
        rounds = [
            [run(scenario, *flags, report=report, repeats=1, program=side) for side in sides]
            for _ in range(REPORT_ROUNDS if report else REPEATS)
        ]
        row(
            f"CPU time over the old binary's: {what}",
            ratio([(new.cpu_seconds, was.cpu_seconds) for new, was in rounds]),
        )

    compare("the fleet on 1,024 paths", FLEET, "--paths", "1024")
    for width in ("widest", "avx2"):
        compare(f"the benchmark, with {width} vectors", BENCHMARK, width=width)
        for scenario in scenarios:
            compare(f"{Path(scenario).name} and its report, with {width} vectors", scenario, report=True, width=width)


def spent(timing: Timing) -> str:
    return f"{timing.seconds:.0f} s, {timing.megabytes:.0f} MB"


def fleet(workloads: int, pools: int, queues: int) -> str:
    """Workloads with 168 unlike hours each, all able to use every pool, and pools that hold their mean load."""
    gpus = ["a100", "h100", "h200", "b200", "mi300x", "l40s"][:pools]
    lines = ["start = 2027-01-01", "months = 36", 'market.volatility = "20%"']
    for index in range(workloads):
        needs = ", ".join(f"{gpu} = {96 * (1 + 0.3 * math.sin(3 * index + 5 * at)):.1f}" for at, gpu in enumerate(gpus))
        profile = [
            round(1 + 0.5 * math.sin(hour * math.tau / 24 + index) + 0.2 * math.sin(hour * 0.7 * (index + 1)), 3)
            for hour in range(168)
        ]
        risk = 'volatility = "25%"'
        when_full = "queue" if index < queues else "burst"
        lines.append(
            f'workload.w{index} = {{ gpus = {{ {needs} }}, profile = {profile}, {risk}, when_full = "{when_full}" }}'
        )
    for gpu in gpus:
        terms = f'gpu = "{gpu}", months = 36, rate = 2.4, node = 1, gpus = {96 * workloads // pools}'
        # Held, since an order of several offers is also played without each of them.
        lines += [f"gpu.{gpu}.on_demand = 4", f"held.{gpu} = {{ {terms} }}"]
    return "\n".join(lines)


def placement() -> None:
    print("\n| workloads × pools | µs for a path-month, on one thread | with one of them a queue |\n|---|--:|--:|")
    for workloads, pools in [(1, 1), (1, 6), (2, 1), (2, 3), (2, 6), (3, 3), (4, 4), (6, 1), (6, 6)]:
        cells = []
        for queues in (0, 1):
            paths = 32768 if workloads - queues <= 1 or pools == 1 else 1024
            with tempfile.NamedTemporaryFile("w", suffix=".toml") as file:
                file.write(fleet(workloads, pools, queues))
                file.flush()
                timing = run(file.name, "--paths", str(paths), "--threads", "1", repeats=1)
                cells.append(f"{timing.seconds / paths / 36 * 1e6:.2f}")
        row(f"{workloads} × {pools}", " | ".join(cells))


def main() -> None:
    parts = {part.__name__: part for part in (against_numba, threads, scaling, examples, company, clauses, placement)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", help="it must come first")
    parser.add_argument("--old", help="an earlier release, to run side by side")
    parser.add_argument("--old-scenarios", nargs="*", default=[], help="files that both read, to run with a report")
    parser.add_argument("--only", nargs="*", choices=parts, default=parts)
    args = parser.parse_args()
    print("| measure | figure |\n|---|---|")
    if args.old:
        against_release(args.old, args.old_scenarios)
    for name in args.only:
        parts[name]()


if __name__ == "__main__":
    main()
