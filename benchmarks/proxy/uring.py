"""Whether io_uring would pay: the same bare relay on epoll and on io_uring, under the `keepalive` load."""

from pathlib import Path
from typing import ClassVar

from scenarios import Scenario, Trial, keepalive
from servers import OPEN_PORT, TUNNEL_PORT, Result, Role, run
from subjects import Route, Subject


class Relay(Subject):
    program = "env"
    interface = "epoll"
    routes: ClassVar[dict[Role, Route]] = {"passthrough": Route("tls", TUNNEL_PORT)}

    def arguments(self) -> list[str]:
        run("cc", "-O2", "-o", self.home / "relay", Path(__file__).with_name("relay.c"), "-luring")
        return ["./relay", self.interface, str(TUNNEL_PORT), str(OPEN_PORT)]


def compare(trial: Trial) -> Result:
    result: Result = {"errors": 0}
    for interface in ("epoll", "uring"):
        relay = Relay(trial.subject.lab)
        relay.interface = interface
        with relay.running():
            measured = keepalive(Trial(relay, trial.origin, "passthrough", trial.seconds))
        result[f"{interface}_us"] = measured["cpu_us_per_request"]
        result["errors"] += measured["errors"]
    return result | {"ratio": result["uring_us"] / result["epoll_us"]}


URING = {"io-uring": Scenario("intercept", compare, "ratio epoll_us uring_us errors", is_for_peers=False)}
