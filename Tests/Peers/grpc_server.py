"""A gRPC bank that requires a client certificate. Usage: grpc_server.py PORT IDENTITY_FILE CLIENT_CA_FILE

Messages are plain bytes, so that no code has to be generated.
"""

import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import Event

import grpc

WATCH_ENDED = Event()


def balance(_request, context):
    return b"hello CN=" + context.auth_context()["x509_common_name"][0]


def pay(_request, context):
    payee = dict(context.invocation_metadata())["payee"]
    context.set_trailing_metadata([("receipt-bin", b"\0\xff"), ("payee", payee)])
    context.abort(grpc.StatusCode.FAILED_PRECONDITION, "short by 5 €")


def statement(request, context):
    for page in range(int(request)):
        yield bytes([page]) * 100_000
    context.set_trailing_metadata([("pages", request.decode())])
    context.set_code(grpc.StatusCode.OUT_OF_RANGE)


def upload(requests, _context):
    return str(sum(map(len, requests))).encode()


def chat(requests, _context):
    for request in requests:
        yield request.upper()


def watch(_request, context):
    context.add_callback(WATCH_ENDED.set)
    yield b"watching"
    WATCH_ENDED.wait()


def has_watch_ended(_request, _context):
    return str(WATCH_ENDED.wait(30)).encode()


METHODS = {
    "Balance": grpc.unary_unary_rpc_method_handler(balance),
    "Pay": grpc.unary_unary_rpc_method_handler(pay),
    "Statement": grpc.unary_stream_rpc_method_handler(statement),
    "Upload": grpc.stream_unary_rpc_method_handler(upload),
    "Chat": grpc.stream_stream_rpc_method_handler(chat),
    "Watch": grpc.unary_stream_rpc_method_handler(watch),
    "HasWatchEnded": grpc.unary_unary_rpc_method_handler(has_watch_ended),
}

identity, authority = (Path(name).read_bytes() for name in sys.argv[2:])
server = grpc.server(ThreadPoolExecutor(8), [grpc.method_handlers_generic_handler("bank.Accounts", METHODS)])
credentials = grpc.ssl_server_credentials([(identity, identity)], authority, require_client_auth=True)
server.add_secure_port(f"127.0.0.1:{sys.argv[1]}", credentials)
server.start()
print("ready", flush=True)
server.wait_for_termination()
