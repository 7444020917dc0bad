#!/usr/bin/env python3
"""Times whole processes of conductor, side by side with a peer that takes the same commands.

Each process runs with an empty environment and a temporary home. Model calls go to a server on
loopback. Times are medians of wall time; memory is the peak resident set, from GNU time.
"""

import argparse
import heapq
import json
import random
import re
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from model import Model

CHAIN_STEPS = 499
CALLS = 400
CONCURRENT = 20


@dataclass(frozen=True)
class Timing:
    seconds: float
    mebibytes: float

    def __str__(self) -> str:
        return f"{self.seconds * 1000:,.1f} ms, {self.mebibytes:.0f} MiB"


@dataclass(frozen=True)
class Bench:
    ours: list[str]
    peer: list[str]
    runs: int
    peer_runs: int
    folder: Path

    def measure(self, command: list[str], runs: int, may_fail: bool = False) -> Timing:
        home = str(self.folder)
        env = {"PATH": "/usr/bin:/bin", "HOME": home, "TMPDIR": home}
        env["CONDUCTOR_NO_UPDATE_CHECK"] = "1"
        quiet = subprocess.DEVNULL

        def seconds(command: list[str]) -> float:
            start = time.perf_counter()
            code = subprocess.call(command, env=env, stdin=quiet, stdout=quiet, stderr=quiet)
            if code not in ((0, 1) if may_fail else (0,)):
                sys.exit(f"{shlex.join(command)} exited with {code}")
            return time.perf_counter() - start

        # A child of ours would be charged with our own memory. This run also warms the caches.
        peak = self.folder / "peak"
        seconds(["time", "--quiet", "--format=%M", f"--output={peak}", *command])
        took = statistics.median(seconds(command) for _ in range(runs))
        return Timing(took, int(peak.read_text()) / 1024)

    def compare(self, title: str, arguments: list[str]) -> None:
        ours = self.measure(self.ours + arguments, self.runs)
        if self.peer:
            peer = self.measure(self.peer + arguments, self.peer_runs)
            row(title, str(ours), str(peer), f"{peer.seconds / ours.seconds:,.0f}×")
        else:
            row(title, str(ours))

    def workflow(self, name: str, content: dict[str, object]) -> str:
        path = self.folder / f"{name}.yaml"
        path.write_text(json.dumps(content, indent=1), encoding="utf-8")
        return str(path)


def row(title: str, ours: str, peer: str = "", ratio: str = "") -> None:
    print(f"| {title} | {ours} | {peer} | {ratio} |", flush=True)


def chain(length: int) -> dict[str, object]:
    steps = [
        {
            "name": f"s{n}",
            "type": "set",
            "value": f"{{{{ s{n - 1}.output + 1 }}}}" if n else "1",
            "routes": [{"to": f"s{n + 1}" if n + 1 < length else "$end"}],
        }
        for n in range(length)
    ]
    head = {"name": "chain", "entry_point": "s0", "limits": {"max_iterations": 500}}
    return {"workflow": head, "agents": steps, "output": {"n": f"{{{{ s{length - 1}.output }}}}"}}


def set_steps(bench: Bench) -> None:
    one, many = (
        ["--silent", "run", bench.workflow(f"chain{n}", chain(n))] for n in (1, CHAIN_STEPS + 1)
    )
    bench.compare("`run`, one `set` step", one)
    short, long = (bench.measure(bench.ours + run, bench.runs).seconds for run in (one, many))
    row("each further `set` step", f"{(long - short) / CHAIN_STEPS * 1e6:.0f} µs")


def take_time(prompt: str) -> str:
    time.sleep(int(re.findall(r"Take (\d+) ms", prompt)[0]) / 1000)
    return "done"


def uneven_calls(bench: Bench) -> None:
    chance = random.Random(1)
    delays = [chance.choice([50, 100, 100, 200, 800]) for _ in range(CALLS)]
    lanes = [0] * CONCURRENT
    for delay in delays:
        heapq.heapreplace(lanes, lanes[0] + delay)
    with Model(take_time) as server:
        url = server.url
        head = {
            "name": "uneven",
            "entry_point": "each",
            "limits": {"max_iterations": 500},
            "input": {"delays": {"type": "array", "default": delays}},
            "runtime": {"provider": {"name": "openai", "base_url": url, "api_key": "dummy"}},
        }
        group = {
            "name": "each",
            "type": "for_each",
            "source": "workflow.input.delays",
            "as": "delay",
            "max_concurrent": CONCURRENT,
            "agent": {"name": "ask", "prompt": "Take {{ delay }} ms."},
        }
        path = bench.workflow("uneven", {"workflow": head, "agents": [], "for_each": [group]})
        took = bench.measure([*bench.ours, "--silent", "run", path], 3)
        server.shutdown()
    over = took.seconds / (max(lanes) / 1000) - 1
    row(
        f"for_each, {CALLS} uneven calls, {CONCURRENT} at once",
        f"{took}; {over:.1%} over the ideal",
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("paths", nargs="*", type=Path, help="workflows, or folders for us alone")
    parser.add_argument("--bin", default="target/release/conductor")
    parser.add_argument("--peer", default="", metavar="COMMAND")
    parser.add_argument("--runs", type=int, default=21)
    parser.add_argument("--peer-runs", type=int, default=3)
    args = parser.parse_args()

    with tempfile.TemporaryDirectory() as folder:
        bench = Bench([args.bin], shlex.split(args.peer), args.runs, args.peer_runs, Path(folder))
        row("Task", "conductor", "Peer", "Ratio")
        row("---", "---", "---", "---")
        for path in args.paths:
            if path.is_dir():
                took = bench.measure([args.bin, "check", str(path)], args.runs, may_fail=True)
                row(f"`check {path.name}/`", str(took))
            else:
                bench.compare(f"`validate {path.name}`", ["validate", str(path)])
        set_steps(bench)
        uneven_calls(bench)


if __name__ == "__main__":
    main()
