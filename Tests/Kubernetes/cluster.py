"""A real etcd and kube-apiserver on loopback, with no node."""

import base64
import json
import os
import secrets
import signal
import subprocess
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

Object = dict[str, Any]
API_PORT = 6443
STARTED: list[subprocess.Popen[bytes]] = []


def run(*command: str | Path, given: str = "") -> str:
    done = subprocess.run(command, input=given, capture_output=True, text=True, timeout=300)
    if done.returncode != 0:
        raise RuntimeError(f"{command} failed: {done.stdout}{done.stderr}")
    return done.stdout


def start(name: str, command: list[str]) -> None:
    with open(f"{name}.log", "ab") as log:
        process = subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, start_new_session=True
        )
        STARTED.append(process)


def stop_all() -> None:
    for process in reversed(STARTED):
        # The whole group, since a pod's command runs as another user and outlives bubblewrap.
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def wait_for(what: str, holds: Callable[[], object], seconds: int = 300) -> None:
    deadline = time.monotonic() + seconds
    while True:
        try:
            if holds():
                return
        except (OSError, RuntimeError):
            pass
        if time.monotonic() > deadline or any(process.poll() is not None for process in STARTED):
            raise RuntimeError(f"gave up waiting for {what}")
        time.sleep(0.5)


def certify(name: str, *extensions: str, issuer: str | None = None) -> None:
    """Writes NAME.crt and NAME.key: a CA, or with `issuer` a leaf."""
    options = f"-x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -days 365 -subj /CN={name}".split()
    if issuer:
        options += ["-CA", f"{issuer}.crt", "-CAkey", f"{issuer}.key", "-addext", "basicConstraints=CA:FALSE"]
    for extension in extensions:
        options += ["-addext", extension]
    run("openssl", "req", *options, "-keyout", f"{name}.key", "-out", f"{name}.crt")


def kubectl(line: str, given: str = "") -> str:
    return run("kubectl", "--cache-dir=cache", *line.split(), given=given)


def get(what: str) -> Object:
    found: Object = json.loads(kubectl(f"get {what} -o json"))
    return found


def start_cluster() -> None:
    """Leaves `kubeconfig`, `cluster.crt`, and the tokens' signing key `accounts.key` in this folder."""
    certify("cluster")
    certify("api", "subjectAltName=IP:127.0.0.1", issuer="cluster")
    run("openssl", "genrsa", "-out", "accounts.key", "2048")
    token = secrets.token_hex()
    Path("users.csv").write_text(f"{token},admin,admin,system:masters\n")
    start("etcd", ["etcd", "--data-dir=etcd"])
    options = f"""
        --etcd-servers=http://127.0.0.1:2379 --bind-address=127.0.0.1 --advertise-address=127.0.0.1
        --secure-port={API_PORT} --endpoint-reconciler-type=none
        --tls-cert-file=api.crt --tls-private-key-file=api.key
        --token-auth-file=users.csv --authorization-mode=RBAC --service-cluster-ip-range=10.96.0.0/24
        --service-account-issuer=https://kubernetes.default.svc.cluster.local
        --service-account-key-file=accounts.key --service-account-signing-key-file=accounts.key"""
    start("kube-apiserver", ["kube-apiserver", *options.split()])
    kubectl(
        f"config set-cluster lab --server=https://127.0.0.1:{API_PORT} --certificate-authority=cluster.crt"
    )
    kubectl(f"config set-credentials admin --token={token}")
    kubectl("config set-context lab --cluster=lab --user=admin")
    kubectl("config use-context lab")
    wait_for("the API server", lambda: kubectl("get --raw /readyz") == "ok")


def create_namespace(name: str) -> None:
    """A namespace under `restricted` admission, with what the controllers would put in it."""
    kubectl(f"create namespace {name}")
    kubectl(
        f"label namespace {name} "
        + " ".join(f"pod-security.kubernetes.io/{mode}=restricted" for mode in ["enforce", "warn"])
    )
    kubectl(f"-n {name} create serviceaccount default")
    kubectl(f"-n {name} create configmap kube-root-ca.crt --from-file=ca.crt=cluster.crt")


def signed_again(token: str, key: str, seconds_earlier: int = 0) -> str:
    """The same header and claims under `key`, as if issued that much earlier."""

    def encoded(data: bytes) -> str:
        return base64.urlsafe_b64encode(data).decode().rstrip("=")

    header, payload, _ = token.split(".")
    claims = json.loads(base64.urlsafe_b64decode(payload + "=="))
    claims |= {name: claims[name] - seconds_earlier for name in ["iat", "nbf", "exp"]}
    message = f"{header}.{encoded(json.dumps(claims).encode())}"
    run("openssl", "dgst", "-sha256", "-sign", key, "-out", "signature", given=message)
    return f"{message}.{encoded(Path('signature').read_bytes())}"
