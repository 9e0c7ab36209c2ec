"""Each way into the gateway, up to the point at which a request can be sent."""

import asyncio
import base64
import socket
import struct

import http1
from configuration import BALANCER_ADDRESS
from plan import CERTIFICATE_CALLER, Payload, Phase, Way
from wire import Cut, Wire, small_socket

# About as many bytes as a caller sends before its first request.
OPENING_BYTES = 800


class Refused(Exception):
    """The gateway answered in place of the origin."""


def refusal(head):
    return Refused(f"{head[':status']} {head.get('proxy-status')}")


def proxy_authorization(caller):
    if not caller.password:
        return {}
    login = base64.b64encode(f"{caller.name}:{caller.password}".encode()).decode()
    return {"proxy-authorization": f"Basic {login}"}


async def connect(gateway, request):
    """Returns a wire that is ready for the request's payload."""
    route = request.route
    source = request.caller.address or "127.0.0.1"
    connection = small_socket(BALANCER_ADDRESS if route.proxy_protocol else source)
    loop = asyncio.get_running_loop()
    try:
        await loop.sock_connect(connection, ("127.0.0.1", gateway.port_for(route)))
        _, wire = await loop.create_connection(Wire, sock=connection)
    except ConnectionError as error:
        connection.close()
        raise Cut(f"{type(error).__name__} on connecting") from None
    fault = request.fault
    if fault and fault.phase is Phase.OPENING:
        wire.arm(fault.kind, after_bytes=int(fault.share * OPENING_BYTES))
    try:
        if route.proxy_protocol:
            wire.write(proxy_header(route.proxy_protocol, source))
        await introduce(wire, gateway.certificates, route, request.caller)
    except BaseException:
        wire.give_up()
        raise
    return wire


async def introduce(wire, certificates, route, caller):
    if route.uses_tls_listener:
        shown = caller.name if caller is CERTIFICATE_CALLER else None
        await wire.start_tls(certificates.client_context("ca.pem", "http/1.1", shown), "localhost")
    if route.way is Way.CONNECT:
        await open_tunnel(wire, route.host, caller)
    elif route.way is Way.SOCKS:
        await open_socks(wire, route.host, caller)
    if route.has_inner_tls:
        anchor = "root.pem" if route.payload is Payload.PASSTHROUGH else "ca.pem"
        protocol = "h2" if route.payload is Payload.HTTP2 else "http/1.1"
        await wire.start_tls(certificates.client_context(anchor, protocol, None), route.host.name)


def proxy_header(version, source):
    if version == 1:
        return f"PROXY TCP4 {source} 127.0.0.1 40000 443\r\n".encode()
    addresses = socket.inet_aton(source) + socket.inet_aton("127.0.0.1") + struct.pack("!HH", 40000, 443)
    return b"\r\n\r\n\0\r\nQUIT\n\x21\x11" + struct.pack("!H", len(addresses)) + addresses


async def open_tunnel(wire, host, caller):
    target = f"{host.name}:{host.port}"
    head = {":method": "CONNECT", ":path": target, ":authority": target} | proxy_authorization(caller)
    wire.write(http1.encode_head(head))
    answer = await http1.read_head(wire)
    if answer[":status"] != "200":
        raise refusal(answer)


async def open_socks(wire, host, caller):
    def counted(text):
        return bytes([len(text)]) + text.encode()

    wire.write(b"\x05\x01\x02" if caller.password else b"\x05\x01\x00")
    await wire.read_exactly(2)
    if caller.password:
        wire.write(b"\x01" + counted(caller.name) + counted(caller.password))
        if await wire.read_exactly(2) != b"\x01\x00":
            raise Refused("the SOCKS login failed")
    wire.write(b"\x05\x01\x00\x03" + counted(host.name) + struct.pack("!H", host.port))
    reply = await wire.read_exactly(10)
    if reply[1] != 0:
        raise Refused(f"SOCKS reply {reply[1]}")
