"""Installs the chart on a real API server, runs its pod and a caller's, and calls a partner with real tokens.

`make kubernetes` runs this as root, in a network namespace that has only loopback.
"""

import argparse
import http.server
import json
import os
import secrets
import shutil
import socket
import ssl
import subprocess
import sys
import tempfile
import threading
import time
import urllib.request
from pathlib import Path

from cluster import (
    certify,
    create_namespace,
    get,
    kubectl,
    run,
    signed_again,
    start_cluster,
    stop_all,
    wait_for,
)
from kubelet import Pod

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent.parent
CHART = ROOT / "deploy/helm/pingate"
STRICTLY = "--validate=strict --warnings-as-errors"
PARTNER_SAW: list[str] = []


class Partner(http.server.BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        subject = dict(part[0] for part in self.connection.getpeercert()["subject"])
        body = f"{subject['commonName']} {self.headers['X-Key']}"
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, format: str, *arguments: object) -> None:
        PARTNER_SAW.append(format % arguments)


def check(what: str, holds: bool, evidence: object = "") -> None:
    if not holds:
        raise RuntimeError(f"it is not so that {what}: {evidence}")
    print("ok:", what, flush=True)


def start_partner() -> None:
    for authority in ["partner", "backup"]:
        certify(authority)
    certify("bank", "subjectAltName=DNS:api.bank.example", issuer="partner")
    certify("payments", "extendedKeyUsage=clientAuth", issuer="partner")
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile="partner.crt")
    context.load_cert_chain("bank.crt", "bank.key")
    context.verify_mode = ssl.CERT_REQUIRED
    server = http.server.ThreadingHTTPServer(("127.0.0.1", 8443), Partner)
    server.socket = context.wrap_socket(server.socket, server_side=True, do_handshake_on_connect=False)
    threading.Thread(target=server.serve_forever, daemon=True).start()


def create_pod(namespace: str, name: str, spec: object) -> None:
    pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": spec}
    kubectl(f"-n {namespace} create {STRICTLY} -f -", json.dumps(pod))


def install(binary: Path) -> None:
    certify("egress", "keyUsage=critical,keyCertSign")
    for secret in [
        f"generic pingate-key --from-literal=pingate-key={secrets.token_hex()}",
        f"generic pingate-console --from-literal=token={secrets.token_hex()}",
        "generic psp --from-literal=api-key=first",
        "tls pingate-ca --cert=egress.crt --key=egress.key",
        "tls payments --cert=payments.crt --key=payments.key",
    ]:
        kubectl(f"-n pingate create secret {secret}")
    pins = [run(binary, "pins", "hash", f"{name}.crt").strip() for name in ["partner", "backup"]]
    Path("pins.json").write_text(
        json.dumps({"pins": {"bank.yaml": {"hosts": {"api.bank.example": {"pins": {"ca": pins}}}}}})
    )
    values = ["-n", "pingate", "-f", str(HERE / "values.yaml"), "-f", "pins.json"]
    values += ["--set-file", "ca.bundle=egress.crt", "--set-file", r"files.partner\.pem=partner.crt"]
    run("helm", "lint", "--strict", CHART, *values)
    kubectl("config set-context lab --namespace=pingate")
    objects = kubectl(
        f"apply {STRICTLY} --dry-run=server -f -", run("helm", "template", "pingate", CHART, *values)
    )
    run("helm", "install", "pingate", CHART, *values)
    print(f"ok: the chart's {len(objects.splitlines())} objects pass strict validation, and are installed")

    spec = get("deployment/pingate")["spec"]["template"]["spec"]
    create_pod("pingate", "gateway", spec)
    kubectl("-n billing create serviceaccount api")
    kubectl(f"-n billing create {STRICTLY} -f {ROOT}/deploy/kubernetes/caller-pod.yaml")
    try:
        create_pod("pingate", "unconfined", spec | {"securityContext": {}})
        refusal = ""
    except RuntimeError as error:
        refusal = str(error)
    check(
        "`restricted` admission takes both pods, and refuses one without their settings",
        "violates PodSecurity" in refusal,
    )

    plain = ROOT / "deploy/kubernetes"
    kubectl(
        f"apply {STRICTLY} --dry-run=server --server-side --force-conflicts -f -",
        kubectl(f"kustomize {plain}").replace("namespace: pingate", "namespace: default"),
    )
    kubectl(f"apply {STRICTLY} --dry-run=server -f {plain}/first-keychain.yaml -f {plain}/caller-policy.yaml")
    print("ok: the plain manifests pass strict validation")


def admin(path: str) -> str:
    with urllib.request.urlopen(f"http://127.0.0.1:9128{path}", timeout=10) as answer:
        return str(answer.read().decode())


def call(caller: Pod) -> str:
    done = caller.execute("app", ["curl", "--disable", "-sS", "https://api.bank.example/"])
    return done.stdout + done.stderr


def check_refusal(what: str, token: str, words: str, caller: Pod) -> None:
    seen = len(PARTNER_SAW)
    caller.project("pingate-token", {"token": token})
    with socket.create_connection(("127.0.0.1", 3128), timeout=30) as connection:
        connection.sendall(b"CONNECT api.bank.example:443 HTTP/1.1\r\nHost: api.bank.example:443\r\n\r\n")
        answer = connection.makefile().read()
    is_refused = answer.startswith("HTTP/1.1 407") and words in answer and "407" in call(caller)
    check(f"{what} is refused, and the partner sees nothing", is_refused and len(PARTNER_SAW) == seen, answer)


def check_tokens(caller: Pod, waits_for_expiry: bool) -> None:
    answer = call(caller)
    check(
        "the pod's token gets a pinned mutual-TLS call through the sidecar",
        answer == "payments first",
        answer,
    )
    token = (caller.folder / "pingate-token/token").read_text().strip()
    expiry = time.monotonic() + 600
    run("openssl", "genrsa", "-out", "forger.key", "2048")
    refused = [
        ("an expired token", signed_again(token, "accounts.key", seconds_earlier=600), "expired at"),
        ("a forged token", signed_again(token, "forger.key"), "none of the cluster's keys"),
        ("a token for another audience", kubectl("-n billing create token api"), "not for the audience"),
        (
            "another account's token",
            kubectl("-n billing create token default --audience=pingate"),
            "billing/default is not",
        ),
    ]
    for what, bad, words in refused:
        check_refusal(what, bad, words, caller)
    if waits_for_expiry:
        time.sleep(max(0, expiry - time.monotonic()))
        check_refusal("the pod's first token, ten minutes on,", token, "expired at", caller)
    caller.sync()
    check("the same sidecar takes up the pod's next token", call(caller) == "payments first")


def check_all(binary: Path, waits_for_expiry: bool) -> None:
    start_cluster()
    for namespace in ["pingate", "billing"]:
        create_namespace(namespace)
    start_partner()
    install(binary)

    Path("hosts").write_text("127.0.0.1 localhost pingate.pingate.svc\n")
    gateway = Pod("pingate", "gateway", binary)
    gateway.start("gateway")
    wait_for("the gateway", lambda: admin("/readyz") == "ready\n")
    check(
        "the pod gets ready by itself, and /ca.pem is the declared CA",
        admin("/ca.pem") == Path("egress.crt").read_text(),
    )
    caller = Pod("billing", "api", binary)
    caller.start("pingate")
    probe = caller.container("pingate")["startupProbe"]["exec"]["command"]
    wait_for("the sidecar", lambda: caller.execute("pingate", probe).returncode == 0)
    check_tokens(caller, waits_for_expiry)

    kubectl('patch secret psp -p {"stringData":{"api-key":"second"}}')
    gateway.sync()
    wait_for("the new secret", lambda: call(caller) == "payments second", seconds=60)
    print("ok: a changed Secret reaches the partner")
    for command in ["check --strict", "doctor", "audit"]:
        done = gateway.execute("gateway", ["pingate", *command.split()])
        Path("commands.log").open("a").write(done.stdout + done.stderr)
        check(f"`pingate {command}` passes in the pod", done.returncode == 0, done.stdout + done.stderr)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path)
    parser.add_argument(
        "--wait-for-expiry", action="store_true", help="also let a token run out, which takes ten minutes"
    )
    arguments = parser.parse_args()
    if [name for _, name in socket.if_nameindex() if name.startswith(("e", "w"))]:
        sys.exit("error: this needs a network namespace of its own\nhint: run `make kubernetes`")
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    binary = arguments.binary.resolve()
    folder = Path(tempfile.mkdtemp(prefix="pingate-kubernetes-"))
    os.chdir(folder)
    path = f"{ROOT}/.tools/kubernetes/bin:{ROOT}/.tools/helm/bin:{os.environ['PATH']}"
    os.environ.clear()
    os.environ.update(PATH=path, HOME=str(folder), KUBECONFIG=str(folder / "kubeconfig"))
    try:
        check_all(binary, arguments.wait_for_expiry)
    except RuntimeError as error:
        sys.exit(f"error: {error}\nhint: the logs are in {folder}")
    finally:
        stop_all()
    shutil.rmtree(folder)


main()
