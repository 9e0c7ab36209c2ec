#!/usr/bin/env python3
"""Measures what signing adds to a request on a warm connection, and whether it holds up other traffic.

The first table has the CPU of the whole gateway, key agent included, for each request. A scheme is within
its budget if that is at most the bare signature, as `openssl speed` times it, plus two unsigned requests.
The second has the latency of unsigned requests, alone and beside callers that sign nothing or use RSA.
"""

import argparse
import json
import os
import re
import shutil
import signal
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from bench import print_table
from scenarios import Trial, per_request
from servers import BODIES, LOAD_CPU, MTLS_PORT, Origin, Result, prepare, run
from subjects import Pingate


@dataclass(frozen=True)
class Scheme:
    settings: dict[str, object]
    # The name under which `openssl speed` times the bare signature, and how many of those a request needs.
    primitive: str
    count: int = 1


RSA, SECRET = {"identity": "rsa2048"}, {"secret": "bench/key"}
SCHEMES = {
    "hmac": Scheme(
        {
            "scheme": "hmac",
            **SECRET,
            "message": "{timestamp}.{body}",
            "headers": {"X-Mac": "{timestamp},{hex}"},
        },
        "hmac",
    ),
    "aws-sigv4": Scheme(
        {"scheme": "aws-sigv4", **SECRET, "access_key_id": "AKID", "region": "eu-west-1", "service": "api"},
        "hmac",
        count=5,
    ),
    "rfc9421": Scheme({"scheme": "rfc9421", "identity": "p256", "key_id": "k"}, "ecdsap256"),
    "berlin-group": Scheme({"scheme": "berlin-group", **RSA}, "rsa2048"),
    "uk-open-banking": Scheme(
        {"scheme": "uk-open-banking", **RSA, "key_id": "k", "issuer": "O/S"}, "rsa2048"
    ),
}
KEYS = {"rsa2048": "rsa:2048", "p256": "ec -pkeyopt ec_paramgen_curve:P-256"}


class SigningGateway(Pingate):
    """Signs `/small` with nothing, and `/NAME` by the scheme of that name."""

    def arguments(self) -> list[str]:
        arguments = super().arguments()
        config = Path(arguments[-1])
        for name in KEYS:
            files = (self.lab / f"{name}.crt", self.lab / f"{name}.key")
            run(self.program, "identity", "import", name, *files, cwd=config.parent)
        command = [self.program, "keychain", "set", "bench/key"]
        subprocess.run(command, input=b"secret", cwd=config.parent, check=True, capture_output=True)
        settings = json.loads(config.read_text())
        settings["credentials"] = {name: {"type": "signature", **s.settings} for name, s in SCHEMES.items()}
        host = settings["hosts"][f"localhost:{MTLS_PORT}"]
        host["requests"] = [*({"paths": [f"/{name}"], "credential": name} for name in SCHEMES), {}]
        config.write_text(json.dumps(settings))
        return arguments

    def agent_cpu_during(self, seconds: float) -> Result:
        pid = int(re.findall(r'"agent_pid":(\d+)', (self.home / "output.log").read_text())[0])
        clock = ~pid << 3 | 2  # as from clock_getcpuclockid(3)
        before = time.clock_gettime(clock)
        time.sleep(seconds)
        return {"agent_cpu_s": time.clock_gettime(clock) - before}


def bare_microseconds(scheme: Scheme) -> float:
    if scheme.primitive == "hmac":
        line = run("openssl", "speed", "-mr", "-seconds", 1, "-bytes", 64, "-hmac", "sha256").splitlines()[-1]
        return scheme.count * 64e6 / float(line.split(":")[-1])
    line = run("openssl", "speed", "-mr", "-seconds", 1, scheme.primitive).splitlines()[-1]
    return 1e6 / float(line.split(":")[-2])


def cost(trial: Trial, gateway: SigningGateway) -> dict[str, Result]:
    def load(path: str) -> Result:
        result = trial.load(path, "--connections 64", during=lambda: gateway.agent_cpu_during(trial.seconds))
        if not result["requests"]:
            raise RuntimeError(f"no request for /{path} was answered: {result}")
        return per_request(result) | {"of_which_agent": result["agent_cpu_s"] * 1e6 / result["requests"]}

    results = {"unsigned": load("small")}
    for name, scheme in SCHEMES.items():
        result = results[name] = load(name)
        result["signature_us"] = bare_microseconds(scheme)
        result["budget_us"] = result["signature_us"] + 2 * results["unsigned"]["cpu_us_per_request"]
        result["to_budget"] = result["cpu_us_per_request"] / result["budget_us"]
    return results


def stalls(trial: Trial) -> dict[str, Result]:
    longer = Trial(trial.subject, trial.origin, trial.role, trial.seconds + 1)
    results = {"alone": trial.load("small", "--connections 1")}

    def measure_beside(name: str, path: str) -> None:
        def one_caller() -> Result:
            results[f"beside {name}"] = trial.load("small", "--connections 1")
            return {}

        results[f"the {name} callers"] = longer.load(path, "--connections 64", during=one_caller)

    # Any 64 callers fill the gateway's one core, so the first shows the delay that is not the signer's.
    measure_beside("unsigned", "small")
    measure_beside("RSA", "berlin-group")
    return results


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path, help="the pingate to measure")
    parser.add_argument("--seconds", type=float, default=2, help="length of each timed window")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    if not 0 < options.seconds <= 59:
        parser.error("--seconds must be above 0 and at most 59")
    os.environ["PATH"] = f"{options.binary.absolute().parent}:{os.environ['PATH']}:/usr/sbin"
    if shutil.which("pingate") != str(options.binary.absolute()):
        parser.error(f"{options.binary} is no executable named pingate")
    os.sched_setaffinity(0, {LOAD_CPU})
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # unwind, stopping the servers

    costs: dict[str, list[Result]] = {}
    latencies: dict[str, list[Result]] = {}
    with tempfile.TemporaryDirectory(prefix="pingate-bench-") as folder:
        BODIES.update(dict.fromkeys(SCHEMES, BODIES["small"]))
        prepare(lab := Path(folder))
        for name, kind in KEYS.items():
            options_of_key = f"-newkey {kind} -subj /CN={name} -keyout {name}.key -out {name}.crt".split()
            run("openssl", "req", "-x509", "-noenc", *options_of_key, cwd=lab)
        for _ in range(options.rounds):
            origin, gateway = Origin(lab), SigningGateway(lab)
            with origin.running(), gateway.running():
                trial = Trial(gateway, origin, "intercept", options.seconds)
                for table, results in ((costs, cost(trial, gateway)), (latencies, stalls(trial))):
                    for name, result in results.items():
                        table.setdefault(name, []).append(result)
    print_table(
        "cost", ["cpu_us_per_request", "of_which_agent", "signature_us", "budget_us", "to_budget"], costs
    )
    print_table("latency", ["p99_ms", "p50_ms", "rps"], latencies)


if __name__ == "__main__":
    main()
