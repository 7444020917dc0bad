"""An OTLP/HTTP receiver on OpenTelemetry's own messages, which refuses any field that they lack.

It prints its port, and then each request as a line of OTLP's JSON. It ends with its input.
"""

import base64
import json
import sys
import threading
from collections.abc import Callable
from http.server import BaseHTTPRequestHandler, HTTPServer
from typing import Any

from google.protobuf import json_format
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest


def convert_ids(request: Any, convert: Callable[[str], str]) -> Any:
    """OTLP writes ids in hex, where protobuf's JSON has base64."""
    for resource in request["resourceSpans"]:
        for scope in resource["scopeSpans"]:
            for span in scope["spans"]:
                for key in ("traceId", "spanId", "parentSpanId"):
                    span[key] = convert(span.get(key, ""))
    return request


def parse(content_type: str, body: bytes) -> Any:
    request = ExportTraceServiceRequest()
    if content_type == "application/json":
        fields = convert_ids(
            json.loads(body), lambda id: base64.b64encode(bytes.fromhex(id)).decode()
        )
        return json_format.ParseDict(fields, request)
    request.ParseFromString(body)
    size = request.ByteSize()
    request.DiscardUnknownFields()
    if content_type != "application/x-protobuf" or request.ByteSize() != size:
        raise ValueError("the request has an unknown field or content type")
    return request


class Receiver(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["Content-Length"]))
        request = parse(self.headers["Content-Type"], body)
        fields = json_format.MessageToDict(request, use_integers_for_enums=True)
        print(json.dumps(convert_ids(fields, lambda id: base64.b64decode(id).hex())), flush=True)
        self.send_response(200 if self.path == "/v1/traces" else 404)
        self.end_headers()


if __name__ == "__main__":
    server = HTTPServer(("127.0.0.1", 0), Receiver)
    print(server.server_port, flush=True)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    sys.stdin.read()
