"""The gateway's listeners and rules for a run."""

from plan import CALLERS, DRAIN_TIMEOUT, HOSTS, TIMEOUT, Service, Way

WORKERS = 2
# Connections from this address begin with a PROXY header.
BALANCER_ADDRESS = "127.0.0.9"
TUNNELLED_HOSTS = [host for host in HOSTS if host.service is Service.BYTES]
# A `tunnel` listener goes by the name of its host.
LISTENERS = ["proxy", "tls", "socks", "transparent", *(host.name for host in TUNNELLED_HOSTS)]
TIMEOUTS = ["connect", "handshake", "header", "idle", "pool_idle", "response", "stream"]


def listener_for(route):
    if route.uses_tls_listener:
        return "tls"
    named = {Way.SOCKS: "socks", Way.TRANSPARENT: "transparent", Way.TUNNEL: route.host.name}
    return named.get(route.way, "proxy")


def configuration(listener_ports, origin_ports, denied_host):
    limits = {f"{name}_timeout": f"{TIMEOUT}s" for name in TIMEOUTS}
    return {
        "listen": [listener(name, port) for name, port in listener_ports.items()],
        "workers": WORKERS,
        "probe_interval": "off",
        "limits": limits | {"drain_timeout": f"{DRAIN_TIMEOUT}s"},
        "callers": {caller.name: proof(caller) for caller in CALLERS},
        "credentials": {
            credential_name(host): {"type": "header", "header": "X-Api-Key", "secret": f"keys/{host.name}"}
            for host in HOSTS
            if host.api_key
        },
        "defaults": {"action": "deny", "anchors": ["root.pem"]},
        "hosts": {host.name: rule(host, origin_ports[host], host is denied_host) for host in HOSTS},
    }


def listener(name, port):
    address = f"127.0.0.1:{port}"
    if name == "tls":
        settings = {"proxy": address, "tls": {"client_anchors": ["root.pem"]}}
    elif name in ("proxy", "socks", "transparent"):
        settings = {name: address}
    else:
        settings = {"tunnel": address, "to": f"{name}:443"}
    return settings | {"proxy_protocol": [f"{BALANCER_ADDRESS}/32"]}


def proof(caller):
    if caller.password:
        return {"password": f"callers/{caller.name}"}
    if caller.address:
        return {"networks": [f"{caller.address}/32"]}
    return {"certificate": f"{caller.name}.test"}


def credential_name(host):
    return host.name.removesuffix(".test")


def rule(host, port, is_denied):
    settings = {"action": "deny" if is_denied else "allow", "connect_to": f"127.0.0.1:{port}"}
    if host.gets_identity:
        settings["identity"] = {caller.name: caller.name for caller in CALLERS if caller.has_identity}
    if host.api_key:
        settings["credential"] = credential_name(host)
    if host.service is Service.CLEARTEXT:
        settings["transport"] = {"cleartext": True}
    elif host.service is Service.BYTES:
        settings["protocol"] = "bytes"
    elif host.service is Service.PASSTHROUGH:
        settings["mode"] = "passthrough"
    return settings
