#!/usr/bin/env python3
"""Measures what a failing partner costs, with a given pingate binary and nginx origins on 127.0.0.1.

standby     Kills or freezes a primary under load. `to_standby_ms` runs from the first time-out, or the kill,
            to the standby's first answer. Each caller may lose the one request that had left, and `excess`
            counts any further failures.
neighbour   One partner's p99 latency alone, and beside a frozen partner for which many callers are waiting.
"""

import argparse
import http.client
import json
import os
import signal
import socket
import statistics
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from bench import print_table
from servers import LOAD_CPU, PROXY_PORT, SUBJECT_CPU, Result, Server, nginx_arguments, prepare, run

PRIMARY_PORT, STANDBY_PORT = 22031, 22032
TIMEOUT = 1  # seconds, for connecting and for a response
CALLERS, STALLED_CALLERS = 8, 200
PARTNER = "partner.bench.test"


class Site(Server):
    """An origin that answers with its port."""

    program = "nginx"
    cpus = str(LOAD_CPU)

    def __init__(self, lab: Path, port: int, protocol: str = "http1") -> None:
        super().__init__(lab)
        self.port = port
        self.protocol = protocol

    def ports(self) -> set[int]:
        return {self.port}

    def arguments(self) -> list[str]:
        server = f"""server {{
            listen 127.0.0.1:{self.port} ssl {"http2" if self.protocol == "http2" else ""} backlog=4096;
            ssl_certificate {self.lab}/origin.pem; ssl_certificate_key {self.lab}/origin.pem;
            location / {{ return 200 {self.port}; }}
        }}"""
        return nginx_arguments(self, server, before="master_process off;")


class Gateway(Server):
    program = "pingate"
    cpus = str(SUBJECT_CPU)

    def __init__(self, lab: Path, hosts: dict[str, list[int]]) -> None:
        super().__init__(lab)
        self.hosts = hosts

    def ports(self) -> set[int]:
        return {PROXY_PORT}

    def arguments(self) -> list[str]:
        limits = {"connect_timeout": f"{TIMEOUT}s", "response_timeout": f"{TIMEOUT}s"}
        settings = {
            "listen": [{"proxy": f"127.0.0.1:{PROXY_PORT}"}],
            "workers": 1,
            "defaults": {"action": "deny", "anchors": [f"{self.lab}/root.crt"], "limits": limits},
            "hosts": {
                host: {"action": "allow", "connect_to": [f"127.0.0.1:{port}" for port in ports]}
                for host, ports in self.hosts.items()
            },
        }
        run(self.program, "init", self.home / "gateway", "--ca", self.lab / "proxy-ca.pem")
        config = self.home / "gateway" / "pingate.yaml"
        config.write_text(json.dumps(settings))
        return ["serve", "--config", str(config)]


@dataclass
class Answer:
    time: float
    caller: int
    status: int
    body: bytes


def post(connection: http.client.HTTPConnection) -> tuple[int, bytes]:
    try:
        connection.request("POST", f"https://{PARTNER}/", b"pay")
        response = connection.getresponse()
        return response.status, response.read()
    except (OSError, http.client.HTTPException):
        connection.close()
        return 0, b""


@contextmanager
def calling() -> Iterator[list[Answer]]:
    answers: list[Answer] = []
    done = threading.Event()

    def call(caller: int) -> None:
        connection = http.client.HTTPConnection("127.0.0.1", PROXY_PORT, timeout=30)
        while not done.wait(0.002):
            status, body = post(connection)
            answers.append(Answer(time.monotonic(), caller, status, body))
        connection.close()

    threads = [threading.Thread(target=call, args=[caller]) for caller in range(CALLERS)]
    for thread in threads:
        thread.start()
    try:
        yield answers
    finally:
        done.set()
        for thread in threads:
            thread.join()


def standby(lab: Path, protocol: str, blow: signal.Signals) -> Result:
    primary = Site(lab, PRIMARY_PORT, protocol)
    gateway = Gateway(lab, {PARTNER: [PRIMARY_PORT, STANDBY_PORT]})
    with primary.running(), Site(lab, STANDBY_PORT, protocol).running(), gateway.running():
        with calling() as answers:
            time.sleep(1)
            struck = time.monotonic()
            primary.process.send_signal(blow)
            time.sleep(TIMEOUT + 4)
        primary.process.send_signal(signal.SIGCONT)
    failed = [answer for answer in answers if answer.status != 200]
    result: Result = {"failed": len(failed), "excess": len(failed) - len({each.caller for each in failed})}
    if moved := [answer.time for answer in answers if answer.body == str(STANDBY_PORT).encode()]:
        first_timeout = struck + (TIMEOUT if blow == signal.SIGSTOP else 0)
        result["to_standby_ms"] = (min(moved) - first_timeout) * 1000
    return result | {"errors": result["excess"] + (not moved)}


@contextmanager
def stalling() -> Iterator[None]:
    """Keeps callers waiting for the frozen partner. Each leaves and calls again every second."""
    done = threading.Event()

    def call() -> None:
        waiting: list[socket.socket] = []
        while not done.wait(1 / STALLED_CALLERS):
            waiting.append(socket.create_connection(("127.0.0.1", PROXY_PORT), 10))
            waiting[-1].sendall(b"GET https://frozen.bench.test/ HTTP/1.1\r\nHost: frozen.bench.test\r\n\r\n")
            if len(waiting) > STALLED_CALLERS:
                waiting.pop(0).close()
        for connection in waiting:
            connection.close()

    thread = threading.Thread(target=call)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()


def load(lab: Path, seconds: float) -> Result:
    output = run(
        *(lab / "load", "--mode", "absolute", "--scheme", "https", "--port", PROXY_PORT),
        *("--origin", STANDBY_PORT, "--path", "/", "--length", len(str(STANDBY_PORT))),
        *("--connections", CALLERS, "--seconds", seconds),
    )
    result: Result = json.loads(output.splitlines()[-1])
    return result


def neighbour(lab: Path, seconds: float) -> Result:
    frozen = Site(lab, PRIMARY_PORT)
    gateway = Gateway(lab, {"localhost": [STANDBY_PORT], "frozen.bench.test": [PRIMARY_PORT]})
    with frozen.running(), Site(lab, STANDBY_PORT).running(), gateway.running():
        before = load(lab, seconds)
        frozen.process.send_signal(signal.SIGSTOP)
        with stalling():
            beside = load(lab, seconds)
        frozen.process.send_signal(signal.SIGCONT)
        after = load(lab, seconds)
    usual = statistics.mean([before["p99_ms"], after["p99_ms"]])
    return {
        "ratio": beside["p99_ms"] / usual,
        "usual_p99_ms": usual,
        "beside_p99_ms": beside["p99_ms"],
        "errors": before["errors"] + beside["errors"] + after["errors"],
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("binary", type=Path, help="the program to measure, named pingate")
    parser.add_argument("--only", choices=["standby", "neighbour"])
    parser.add_argument("--rounds", type=int, default=3, choices=range(1, 21), metavar="N")
    parser.add_argument("--seconds", type=int, default=4, choices=range(1, 31), metavar="S")
    options = parser.parse_args()
    if options.binary.name != "pingate" or not options.binary.is_file():
        parser.error(f"{options.binary} is not a file named pingate")
    os.environ["PATH"] = f"{options.binary.absolute().parent}:{os.environ['PATH']}:/usr/sbin"
    os.sched_setaffinity(0, {LOAD_CPU})
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # unwind, stopping the servers

    rounds = range(options.rounds)
    with tempfile.TemporaryDirectory(prefix="pingate-bench-") as folder:
        prepare(lab := Path(folder))
        if options.only != "neighbour":
            results = {
                f"{name} {protocol}": [standby(lab, protocol, blow) for _ in rounds]
                for name, blow in (("killed", signal.SIGKILL), ("frozen", signal.SIGSTOP))
                for protocol in ("http1", "http2")
            }
            print_table("standby", ["to_standby_ms", "failed", "excess"], results)
        if options.only != "standby":
            results = {"frozen": [neighbour(lab, options.seconds) for _ in rounds]}
            print_table("neighbour", ["ratio", "usual_p99_ms", "beside_p99_ms"], results)


if __name__ == "__main__":
    main()
