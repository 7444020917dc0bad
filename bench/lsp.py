#!/usr/bin/env python3
"""Time the language server from an edit to its diagnostics, and watch its memory.

Each edit types or deletes one character of a route's target, so the diagnostics change every time.
The workflow's file is never written.
"""

import argparse
import json
import math
import re
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

Message = dict[str, Any]

MEMORY_SAMPLES = 5


class Server:
    def __init__(self, binary: str) -> None:
        self.process = subprocess.Popen(
            [binary, "lsp"], stdin=subprocess.PIPE, stdout=subprocess.PIPE
        )
        assert self.process.stdin and self.process.stdout
        self.input, self.output = self.process.stdin, self.process.stdout

    def notify(self, method: str, params: Message | None = None, **more: int) -> None:
        message = {
            "jsonrpc": "2.0",
            "method": method,
            **more,
            **({} if params is None else {"params": params}),
        }
        body = json.dumps(message).encode()
        self.input.write(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))
        self.input.flush()

    def request(self, method: str, params: Message | None = None) -> None:
        self.notify(method, params, id=0)
        while "id" not in self.receive():
            pass

    def receive(self) -> Message:
        headers = b""
        while (line := self.output.readline()) != b"\r\n":
            if not line:
                sys.exit("the server has ended")
            headers += line
        length = re.search(rb"Content-Length: (\d+)", headers)
        assert length
        message: Message = json.loads(self.output.read(int(length[1])))
        return message

    def diagnostics(self, uri: str, version: int) -> list[Message]:
        while True:
            params = self.receive().get("params", {})
            if params.get("uri") == uri and params.get("version") == version:
                return list(params["diagnostics"])

    def resident_mib(self) -> float:
        return (
            int(subprocess.check_output(["ps", "-o", "rss=", "-p", str(self.process.pid)])) / 1024
        )


def place_to_type(text: str) -> tuple[int, int]:
    """The line and column at the end of the target of the middle route."""
    routes = list(re.finditer(r"(?m)^[ -]*(?:to|entry_point): *[\"']?[\w$]+", text))
    if not routes:
        sys.exit("the workflow has no route or entry point to edit")
    route = routes[len(routes) // 2]
    return text.count("\n", 0, route.start()), len(route[0].encode("utf-16-le")) // 2


def measure(binary: str, workflow: Path, edits: int) -> tuple[list[float], list[float]]:
    """The milliseconds that each edit took, and the resident MiB at even steps."""
    text, uri = workflow.read_text(encoding="utf-8-sig"), workflow.as_uri()
    line, column = place_to_type(text)
    start, end = ({"line": line, "character": column + step} for step in (0, 1))
    typing = {"range": {"start": start, "end": start}, "text": "x"}
    deleting = {"range": {"start": start, "end": end}, "text": ""}

    server = Server(binary)
    server.request("initialize", {"rootUri": workflow.parent.as_uri(), "capabilities": {}})
    server.notify("initialized", {})
    document = {"uri": uri, "languageId": "yaml", "version": 0, "text": text}
    server.notify("textDocument/didOpen", {"textDocument": document})
    before = server.diagnostics(uri, 0)
    times, memory = [], []
    for version in range(1, edits + 1):
        change = typing if version % 2 else deleting
        began = time.perf_counter()
        edited = {"uri": uri, "version": version}
        server.notify(
            "textDocument/didChange", {"textDocument": edited, "contentChanges": [change]}
        )
        after = server.diagnostics(uri, version)
        times.append((time.perf_counter() - began) * 1000)
        if after == before:
            sys.exit(f"edit {version} did not change the diagnostics")
        before = after
        if version % max(edits // MEMORY_SAMPLES, 1) == 0:
            memory.append(server.resident_mib())
    server.request("shutdown")
    server.notify("exit")
    server.process.wait()
    return times, memory


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workflow", type=Path)
    parser.add_argument("--bin", default="target/release/conductor", help="default: %(default)s")
    parser.add_argument("--edits", type=int, default=5000, help="default: %(default)s")
    args = parser.parse_args()
    if args.edits < 1 or not args.workflow.is_file():
        parser.error("give a workflow's file, and at least one edit")

    times, memory = measure(args.bin, args.workflow.resolve(), args.edits)
    times.sort()
    median, high, worst = (times[math.ceil(share * len(times)) - 1] for share in (0.5, 0.95, 1))
    print(f"{args.workflow.name}: {len(times)} edits")
    print(f"edit to diagnostics: median {median:.1f}, p95 {high:.1f}, worst {worst:.1f} ms")
    print("resident memory along the way:", ", ".join(f"{mib:.1f}" for mib in memory), "MiB")


if __name__ == "__main__":
    main()
