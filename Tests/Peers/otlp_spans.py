"""Decodes OTLP/JSON exports of spans with OpenTelemetry's own schema, and prints the spans as one JSON list.

Standard input has one export a line.
"""

import base64
import json
import sys

from google.protobuf.json_format import ParseDict
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.trace.v1.trace_pb2 import Span, Status


def with_binary_ids(members):
    """OTLP writes ids in hexadecimal, where protobuf's own JSON has base64."""
    for name in ("traceId", "spanId", "parentSpanId"):
        if name in members:
            members[name] = base64.b64encode(bytes.fromhex(members[name])).decode()
    return members


def described(span):
    assert len(span.trace_id) == 16
    assert len(span.span_id) == 8
    assert 0 < span.start_time_unix_nano <= span.end_time_unix_nano
    return {
        "name": span.name,
        "kind": Span.SpanKind.Name(span.kind),
        "status": Status.StatusCode.Name(span.status.code),
        "trace": span.trace_id.hex(),
        "id": span.span_id.hex(),
        "parent": span.parent_span_id.hex(),
        "attributes": {
            pair.key: getattr(pair.value, pair.value.WhichOneof("value")) for pair in span.attributes
        },
    }


spans = []
for line in sys.stdin:
    export = ParseDict(json.loads(line, object_hook=with_binary_ids), ExportTraceServiceRequest())
    for resource in export.resource_spans:
        spans += [described(span) for scope in resource.scope_spans for span in scope.spans]
print(json.dumps(spans))
