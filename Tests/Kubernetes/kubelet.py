"""Stands in for a node: fills a pod's volumes from the API server, and runs its containers under bubblewrap.

A container has the pod's user, its mounts at their real paths, the kubelet's modes, and a read-only root. Its
programs are this machine's, in place of the image's.
"""

import base64
import os
import re
import secrets
import subprocess
from pathlib import Path

from cluster import API_PORT, Object, get, kubectl, start

IMAGE_ENVIRONMENT = {"PATH": "/run/bin:/usr/bin:/bin", "CREDENTIALS_DIRECTORY": "/run/secrets"}


class Pod:
    def __init__(self, namespace: str, name: str, binary: Path) -> None:
        self.namespace = namespace
        self.name = name
        self.binary = binary
        self.spec: Object = get(f"-n {namespace} pod/{name}")["spec"]
        self.folder = Path("volumes", name).absolute()
        self.sync()

    def sync(self) -> None:
        """Brings each volume up to date."""
        for volume in self.spec["volumes"]:
            files = self._files(volume)
            mode = next(
                (source["defaultMode"] for source in volume.values() if "defaultMode" in source), 0o644
            )
            self.project(volume["name"], files, mode)

    def project(self, volume: str, files: dict[str, str], mode: int = 0o644) -> None:
        folder = self.folder / volume
        folder.mkdir(parents=True, exist_ok=True)
        os.chown(folder, 0, self.spec["securityContext"].get("fsGroup", 0))
        folder.chmod(0o2777)
        if not files:
            return
        version = folder / f"..{secrets.token_hex(4)}"
        version.mkdir(0o755)
        for name, text in files.items():
            (version / name).write_text(text)
            (version / name).chmod(mode)
            if not (folder / name).is_symlink():
                (folder / name).symlink_to(f"..data/{name}")
        (folder / "..new").symlink_to(version.name)
        (folder / "..new").rename(folder / "..data")

    def container(self, name: str) -> Object:
        containers: list[Object] = self.spec.get("initContainers", []) + self.spec["containers"]
        return next(container for container in containers if container["name"] == name)

    def start(self, name: str) -> None:
        start(name, self._wrapped(name, ["pingate", *self.container(name).get("args", ["serve"])]))

    def execute(self, name: str, command: list[str]) -> subprocess.CompletedProcess[str]:
        return subprocess.run(self._wrapped(name, command), capture_output=True, text=True, timeout=120)

    def _files(self, source: Object) -> dict[str, str]:
        if secret := source.get("secret"):
            data = get(f"-n {self.namespace} secret/{secret['secretName']}")["data"]
            return {name: base64.b64decode(text).decode() for name, text in data.items()}
        if config_map := source.get("configMap"):
            return dict(get(f"-n {self.namespace} configmap/{config_map['name']}").get("data", {}))
        if token := source.get("serviceAccountToken"):
            request = f"-n {self.namespace} create token {self.spec['serviceAccountName']}"
            request += f" --duration={token['expirationSeconds']}s"
            audience = f"--audience={token['audience']}" if "audience" in token else ""
            return {
                token["path"]: kubectl(
                    f"{request} {audience} --bound-object-kind=Pod --bound-object-name={self.name}"
                )
            }
        parts = source.get("projected", {}).get("sources", [])
        return {name: text for part in parts for name, text in self._files(part).items()}

    def _wrapped(self, name: str, command: list[str]) -> list[str]:
        container = self.container(name)
        environment = IMAGE_ENVIRONMENT | {
            "KUBERNETES_SERVICE_HOST": "127.0.0.1",
            "KUBERNETES_SERVICE_PORT": str(API_PORT),
        }
        for variable in container.get("env", []):
            environment[variable["name"]] = re.sub(
                r"\$\((\w+)\)", lambda found: environment[found[1]], variable["value"]
            )
        mounts = [
            ("--ro-bind", str(self.binary), "/run/bin/pingate"),
            ("--ro-bind", str(Path("hosts").absolute()), "/etc/hosts"),
        ]
        mounts += [("--ro-bind", path, path) for path in ["/etc/ssl", "/etc/ld.so.cache"]]
        for mount in container["volumeMounts"]:
            mounts.append(
                (
                    "--ro-bind" if mount.get("readOnly") else "--bind",
                    str(self.folder / mount["name"]),
                    mount["mountPath"],
                )
            )

        hidden = ["/etc", "/run", "/var"]
        wrapper = "bwrap --die-with-parent --ro-bind / / --dev /dev --chdir /".split()
        wrapper += [word for path in hidden for word in ["--tmpfs", path]]
        for kind, source, target in mounts:
            # Left to itself, bubblewrap closes the folders that it makes to other users.
            wrapper += ["--perms", "0755", "--dir", str(Path(target).parent), kind, source, target]
        wrapper += [word for path in hidden for word in ["--remount-ro", path]]
        user = self.spec["securityContext"]["runAsUser"]
        wrapper += f"setpriv --reuid={user} --regid={user} --clear-groups".split()
        wrapper += ["--no-new-privs", "--pdeathsig=KILL", "env", "-i"]
        return wrapper + [f"{name}={value}" for name, value in environment.items()] + command
