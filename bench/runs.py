#!/usr/bin/env python3
"""Times `conductor runs` over many stored runs, and `inspect` on logs of growing length.

The run folders are copies of one real run's, written here with start times in random order, so
conductor has seen none of them before. Times are medians of wall time, with the files in the
system's cache. Memory is the peak resident set, from GNU time.
"""

import argparse
import json
import random
import statistics
import subprocess
import tempfile
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path

WORKFLOW = """
workflow: {name: bench, entry_point: rows, input: {n: {type: number}}}
agents:
  - name: rows
    type: set
    values: {all: "{{ range(workflow.input.n) | list | tojson }}"}
    routes: [{to: each}]
for_each:
  - name: each
    type: for_each
    source: rows.output.all
    as: row
    agent: {name: double, type: set, value: "{{ row * 2 }}"}
"""


class Bench:
    def __init__(self, binary: Path, home: Path) -> None:
        self.binary, self.home = str(binary.resolve()), home
        self.env = {"HOME": str(home), "TMPDIR": str(home), "CONDUCTOR_HOME": str(home)}
        (home / "workflow.yaml").write_text(WORKFLOW)

    def call(self, *command: str, run_id: str = "") -> bytes:
        env = self.env | {"CONDUCTOR_RUN_ID": run_id} if run_id else self.env
        return subprocess.check_output(command, env=env, cwd=self.home, stdin=subprocess.DEVNULL)

    def run_workflow(self, run_id: str, items: int) -> Path:
        self.call(self.binary, "--silent", "run", "workflow.yaml", f"-in={items}", run_id=run_id)
        return self.home / "runs" / run_id

    def measure(self, *arguments: str) -> str:
        times = []
        for _ in range(11):
            start = time.perf_counter()
            self.call(self.binary, *arguments)
            times.append(time.perf_counter() - start)
        self.call("/usr/bin/time", "-f%M", "-opeak", self.binary, *arguments)
        mebibytes = int((self.home / "peak").read_text()) / 1024
        return f"{statistics.median(times) * 1000:.0f} ms, {mebibytes:.0f} MiB"

    def copy_runs(self, count: int) -> None:
        record = json.loads((self.run_workflow("original", 1) / "run.json").read_text())
        for number in random.Random(1).sample(range(count), count):
            started = datetime(2020, 1, 1, tzinfo=UTC) + timedelta(minutes=number)
            copy = record | {"started_at": started.strftime("%Y-%m-%dT%H:%M:%S.%fZ")}
            copy["status"] = "failed" if number % 1000 == 0 else "completed"
            folder = self.home / "runs" / f"copy-{number}"
            folder.mkdir()
            (folder / "run.json").write_text(json.dumps(copy))
        listed = json.loads(self.call(self.binary, "runs", "--json", "--limit=2"))["runs"]
        assert [run["run_id"] for run in listed] == ["original", f"copy-{count - 1}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bin", type=Path, required=True)
    parser.add_argument("--runs", type=int, default=10_000)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as home:
        bench = Bench(args.bin, Path(home))
        bench.copy_runs(args.runs)
        for flags in ([], ["--status", "failed"], ["--status", "running"]):
            command = " ".join(["runs", *flags])
            print(f"{command}, {args.runs:,} runs: {bench.measure('runs', '--json', *flags)}")
        for items in (100, 10_000):
            size = (bench.run_workflow(f"of-{items}", items) / "events.jsonl").stat().st_size
            timing = bench.measure("inspect", f"of-{items}", "each[7]", "--json")
            print(f"inspect of one item of {items:,}, {size / 2**20:.1f} MiB of events: {timing}")


if __name__ == "__main__":
    main()
