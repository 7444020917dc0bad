#!/usr/bin/env python3
"""Measures runs on Temporal: the cost of a step, throughput, a long for_each, and recovery.

It starts a development server with a database file, its workers and a scripted model, all on
loopback. The model counts the requests for each item, which shows what was repeated or lost.
"""

import argparse
import contextlib
import json
import os
import socket
import subprocess
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from model import Model

FAN_OUT = """
workflow:
  name: bench
  entry_point: rows
  input: {n: {type: number}}
  runtime:
    provider: {name: openai, base_url: "${MODEL_URL}", api_key: "${MODEL_KEY}"}
    default_model: m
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
    max_concurrent: WIDTH
    agent: {name: echo, prompt: "{{ row }}"}
output: {all: "{{ each.outputs | map(attribute='result') | map('int') | list | tojson }}"}
"""

Process = subprocess.Popen[bytes]


class Bench:
    def __init__(self, binary: Path, temporal: Path, home: Path) -> None:
        self.binary, self.temporal = str(binary.resolve()), str(temporal.resolve())
        self.home, self.model, self.queues = home, Model(self.echo), 0
        self.delay = 0.0
        self.asked: list[str] = []
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = str(free.getsockname()[1])
        self.address = f"127.0.0.1:{self.port}"
        self.env = {
            "PATH": os.environ["PATH"],
            "HOME": str(home),
            "TMPDIR": str(home),
            "MODEL_URL": self.model.url,
            "MODEL_KEY": "bench-key",
        }
        self.start_server()

    def echo(self, prompt: str) -> str:
        self.asked.append(prompt)
        time.sleep(self.delay)
        return prompt

    def spawn(self, *command: str, quiet: bool = False) -> Process:
        output = subprocess.DEVNULL if quiet else subprocess.PIPE
        errors = subprocess.DEVNULL if quiet else None
        return subprocess.Popen(command, env=self.env, cwd=self.home, stdout=output, stderr=errors)

    def start_server(self) -> None:
        flags = ["--headless", "--ip=127.0.0.1", f"--port={self.port}", "--db-filename=temporal.db"]
        self.server = self.spawn(self.temporal, "server", "start-dev", *flags, quiet=True)
        ask = [self.temporal, "workflow", "list", "--address", self.address]
        while self.spawn(*ask, quiet=True).wait():
            assert self.server.poll() is None, "the server did not start"
            time.sleep(0.2)

    @contextlib.contextmanager
    def workers(self, count: int, slots: int) -> Iterator[list[Process]]:
        self.queues += 1
        self.hosting = ["--temporal", self.address, f"--task-queue=bench-{self.queues}"]
        command = [self.binary, "--silent", "worker", *self.hosting, f"--slots={slots}"]
        workers = [self.spawn(*command) for _ in range(count)]
        try:
            self.finish(self.start(1, 1, 0), 1)
            yield workers
        finally:
            for worker in workers:
                worker.kill()
                worker.wait()

    def start(self, items: int, width: int, delay: float, local: bool = False) -> Process:
        (self.home / "workflow.yaml").write_text(FAN_OUT.replace("WIDTH", str(width)))
        self.delay, self.asked, self.began = delay, [], time.perf_counter()
        hosting = [] if local else self.hosting
        return self.spawn(self.binary, "--silent", "run", "workflow.yaml", f"-in={items}", *hosting)

    def finish(self, run: Process, items: int) -> float:
        """Checks that every item has its own result, and gives the seconds that the run took."""
        assert json.loads(run.communicate()[0]) == {"all": list(range(items))}
        return time.perf_counter() - self.began

    def seconds(self, items: int, width: int, delay: float = 0, local: bool = False) -> float:
        took = self.finish(self.start(items, width, delay, local), items)
        assert len(self.asked) == items
        return took

    def step_cost(self) -> None:
        with self.workers(1, 16):
            for name, local in [("local", True), ("Temporal", False)]:
                one, many = (min(self.seconds(n, 1, 0, local) for _ in range(3)) for n in (1, 201))
                print(f"{name}: {one * 1000:.0f} ms for a run of one step, ", end="")
                print(f"{(many - one) * 5:.1f} ms for each further step")

    def throughput(self) -> None:
        times = []
        for count in (1, 3):
            with self.workers(count, 8):
                times.append(self.seconds(480, 100, delay=2))
            print(f"{count} × 8 slots, calls of 2 s: {480 / times[-1]:.1f} items a second")
        print(f"three workers give {times[0] / times[1]:.2f} times the throughput of one")

    def long_run(self) -> None:
        with self.workers(3, 34) as workers:
            print(f"10,000 items on three workers: {self.seconds(10_000, 100):.0f} s")
            statuses = [Path(f"/proc/{worker.pid}/status").read_text() for worker in workers]
            peak = max(int(status.split("VmHWM:")[1].split()[0]) for status in statuses)
            print(f"the largest worker took {peak / 1024:.0f} MiB")
        print(f"the same locally: {self.seconds(10_000, 100, local=True):.0f} s")

    def recovery(self) -> None:
        def wait_for_requests(count: int) -> None:
            while len(self.asked) < count:
                assert run.poll() is None, "the run has ended too early"
                time.sleep(0.01)

        def repeated() -> int:
            return sum(count - 1 for count in Counter(self.asked).values())

        with self.workers(3, 8) as workers:
            for outage in (0, 45):
                run = self.start(300, 100, delay=1)
                wait_for_requests(100)
                self.server.kill()
                self.server.wait()
                time.sleep(outage)
                self.start_server()
                took = self.finish(run, 300)
                print(f"server killed, back after {outage} s: {repeated()} repeated, {took:.0f} s")
            run = self.start(300, 100, delay=1)
            wait_for_requests(100)
            workers[0].kill()
            took = self.finish(run, 300)
            print(f"a worker with 8 slots killed: {repeated()} repeated, {took:.0f} s")


def main() -> None:
    parts = ["step_cost", "throughput", "long_run", "recovery"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path, help="conductor, built with the `temporal` feature")
    parser.add_argument("temporal", type=Path, help="Temporal's command-line program")
    parser.add_argument("--only", choices=parts)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as home:
        bench = Bench(options.binary, options.temporal, Path(home))
        try:
            for part in [options.only] if options.only else parts:
                getattr(bench, part)()
        finally:
            bench.server.kill()
            bench.server.wait()


if __name__ == "__main__":
    main()
