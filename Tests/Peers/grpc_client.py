"""Makes each kind of call to grpc_server.py on one channel, and prints a line for each."""

from queue import SimpleQueue

import grpc

CHANNEL = grpc.secure_channel("api.bank.example:443", grpc.ssl_channel_credentials())


def call(kind, method, request=b"", **options):
    return getattr(CHANNEL, kind)(f"/bank.Accounts/{method}")(request, timeout=50, **options)


try:
    call("unary_unary", "Pay", metadata=[("payee", "acme")])
except grpc.RpcError as error:
    print("status:", error.code().name, error.details(), dict(error.trailing_metadata()))

pages = []
try:
    for page in call("unary_stream", "Statement", b"30"):
        pages.append(page == bytes([len(pages)]) * 100_000)
except grpc.RpcError as error:
    print("download:", sum(pages), error.code().name, dict(error.trailing_metadata()))

print("upload:", call("stream_unary", "Upload", iter([bytes(100_000)] * 30)).decode())

# Each message waits for the answer to the last, so nothing can be held back in either direction.
outgoing, heard = SimpleQueue(), []
answers = call("stream_stream", "Chat", iter(outgoing.get, None))
for word in (b"one", b"two", b"three"):
    outgoing.put(word)
    heard.append(next(answers).decode())
outgoing.put(None)
print("both ways:", *heard, *answers, answers.code().name)

watch = call("unary_stream", "Watch")
next(watch)
watch.cancel()
print("cancelled at the server:", call("unary_unary", "HasWatchEnded").decode())

calls = [CHANNEL.unary_unary("/bank.Accounts/Balance").future(b"", timeout=50) for _ in range(200)]
print("at once:", sum(each.result() == b"hello CN=payments" for each in calls))
