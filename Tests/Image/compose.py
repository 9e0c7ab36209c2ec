"""Runs the services of docker-compose.yml with their own images, users and mounts, all on one network."""

import os
import shutil

import yaml
from containers import PROJECT, Container, Host, Mount, Service, run

GATEWAY_IMAGE = "localhost/pingate"
CLIENT_IMAGE = "localhost/pingate-client"
NGINX_IMAGE = "localhost/pingate-nginx"
IMAGE_USER = 10001


class Compose(Host):
    """A new clone of the project, after `deploy/compose/prepare`."""

    def __init__(self) -> None:
        # A connection over loopback comes from the address that it goes to, so callers are in `services`.
        super().__init__({"gateway": "172.30.10.2", "partner": "172.30.20.2"})
        self.clone = self.folder / "clone"
        for name in ["certs", "config", "deploy"]:
            shutil.copytree(PROJECT / name, self.clone / name, ignore=shutil.ignore_patterns("dev", "*.key"))
        run(self.clone / "deploy/compose/prepare")
        self._file = yaml.safe_load((PROJECT / "docker-compose.yml").read_text())
        # An engine gives a new volume the owner and mode of the image's folder.
        for volume, mode in [("state", 0o700), ("ca", 0o755)]:
            (self.folder / volume).mkdir(mode)
            os.chown(self.folder / volume, IMAGE_USER, IMAGE_USER)
        packaging = PROJECT / "packaging"
        build = ["buildah", "bud", "--runtime", "runc", "--network", "host", "--pull-never", "--layers"]
        run(
            *build,
            "--file",
            packaging / "stand-ins.Dockerfile",
            "--target",
            "nginx",
            "--tag",
            NGINX_IMAGE,
            packaging,
        )

    def service(self, name: str) -> Service:
        declared = self._file["services"][name]
        images = {"gateway": GATEWAY_IMAGE, "client": CLIENT_IMAGE}
        secrets = [
            Mount(self.clone / self._file["secrets"][secret]["file"], f"/run/secrets/{secret}")
            for secret in declared.get("secrets", [])
        ]
        return Service(
            image=images[declared["build"]["target"]] if "build" in declared else NGINX_IMAGE,
            command=declared.get("entrypoint", []) + declared.get("command", []),
            user=declared.get("user"),
            groups=[os.getgid()],
            environment=dict(declared.get("environment", {})),
            mounts=[self._mount(volume) for volume in declared["volumes"]] + secrets,
        )

    def start(self, name: str) -> Container:
        return Container(self, self.service(name))

    def _mount(self, volume: str) -> Mount:
        source, target, *options = volume.split(":")
        folder = self.clone if source.startswith("./") else self.folder
        return Mount(folder / source, target, is_read_only="ro" in options)
