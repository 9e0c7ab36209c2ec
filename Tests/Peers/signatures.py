"""Judges signed requests with libraries that others wrote.

As a program it reads a JSON list of {scheme, key, line, fields, body} from standard input, with text in
Latin-1. For each it prints a line: why the request fails as sent, with another body and with another path.
A reason is empty where the request passes.
"""

import base64
import hashlib
import json
import re
import sys
import warnings
from dataclasses import dataclass, replace

from requests.structures import CaseInsensitiveDict

OPEN_BANKING = [f"http://openbanking.org.uk/{name}" for name in ("iat", "iss", "tan")]


@dataclass
class Request:
    method: str
    target: str
    headers: CaseInsensitiveDict
    body: bytes

    @property
    def url(self):
        return f"https://{self.headers['Host']}{self.target}"


def digest_of(body, label):
    return base64.b64encode(hashlib.new(label.lower().replace("-", ""), body).digest()).decode()


def rfc9421(request, key):
    from http_message_signatures import HTTPMessageVerifier, MappingKeyResolver, algorithms

    described = request.headers["Signature-Input"]
    named = dict(re.findall(r';(\w+)="([^"]*)"', described))
    verifier = HTTPMessageVerifier(
        signature_algorithm=getattr(algorithms, named["alg"].upper().replace("-", "_")),
        key_resolver=MappingKeyResolver(public_keys={named["keyid"]: key.encode()}, private_keys={}),
    )
    assert len(verifier.verify(request)) == 1
    if '"content-digest"' in described:
        label, _, value = request.headers["Content-Digest"].partition("=")
        assert value == f":{digest_of(request.body, label)}:", "the digest differs"


def cavage(request, key):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        from httpsig.verify import HeaderVerifier

    carrier = "signature" if "Signature" in request.headers else "authorization"
    verifier = HeaderVerifier(
        request.headers, key, ["digest"], request.method, request.target, sign_header=carrier
    )
    assert verifier.verify(), "the signature differs"
    label, _, value = request.headers["Digest"].partition("=")
    assert value == digest_of(request.body, label), "the digest differs"


def berlin_group(request, key):
    """As a bank does it, with the certificate that the request brings."""
    from cryptography import x509
    from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

    certificate = x509.load_der_x509_certificate(
        base64.b64decode(request.headers["TPP-Signature-Certificate"])
    )
    public = certificate.public_key().public_bytes(Encoding.PEM, PublicFormat.SubjectPublicKeyInfo).decode()
    assert key in ("", public), "the certificate is another's"
    assert f'keyId="SN={certificate.serial_number:x},CA=' in request.headers["Signature"], (
        "the serial differs"
    )
    assert request.headers["X-Request-ID"] and request.headers["Date"]
    cavage(request, public)


def uk_open_banking(request, key):
    from jwcrypto import jwk, jws
    from jwcrypto.common import JWSEHeaderParameter

    registry = {name: JWSEHeaderParameter(name, True, True, None) for name in OPEN_BANKING}
    token = jws.JWS(header_registry=registry)
    token.deserialize(request.headers["x-jws-signature"])
    token.verify(jwk.JWK.from_pem(key.encode()), alg="PS256", detached_payload=request.body)
    assert set(token.jose_header["crit"]) - {"b64"} == set(OPEN_BANKING)


def aws_sigv4(request, key):
    from moto.core import DEFAULT_ACCOUNT_ID
    from moto.iam.access_control import IAMRequest, S3IAMRequest
    from moto.iam.models import iam_backends

    backend = iam_backends[DEFAULT_ACCOUNT_ID]["aws"]
    if "gateway" not in backend.users:
        backend.create_user("eu-west-1", "gateway")
        access_key = backend.create_access_key("gateway")
        access_key.access_key_id, access_key.secret_access_key = "AKIAGATEWAY", key
    kind = S3IAMRequest if "/s3/aws4_request" in request.headers["Authorization"] else IAMRequest
    judged = kind(
        DEFAULT_ACCOUNT_ID, request.method, request.target, {}, request.body, request.headers, "Any"
    )
    judged.check_signature()
    stated = request.headers.get("X-Amz-Content-SHA256", "UNSIGNED-PAYLOAD")
    assert "UNSIGNED-PAYLOAD" in stated or stated == hashlib.sha256(request.body).hexdigest(), (
        "the hash differs"
    )


def standard_webhooks(request, key):
    from standardwebhooks import Webhook

    Webhook(key).verify(request.body, dict(request.headers))


SCHEMES = {
    "rfc9421": rfc9421,
    "cavage": cavage,
    "berlin-group": berlin_group,
    "uk-open-banking": uk_open_banking,
    "aws-sigv4": aws_sigv4,
    "standard-webhooks": standard_webhooks,
}


def objection(scheme, request, key):
    try:
        SCHEMES[scheme](request, key)
    except ImportError:
        raise
    except Exception as error:
        return repr(error)
    return ""


def judge(case):
    method, target, _ = case["line"].split(" ")
    headers = CaseInsensitiveDict()
    for name, _, value in (field.partition(":") for field in case["fields"]):
        headers[name] = ", ".join(filter(None, [headers.get(name), value.strip()]))
    sent = Request(method, target, headers, case["body"].encode("latin-1"))
    variants = {
        "as_sent": sent,
        "with_other_body": replace(sent, body=sent.body + b" "),
        "with_other_path": replace(sent, target="/other" + target),
    }
    return {name: objection(case["scheme"], request, case["key"]) for name, request in variants.items()}


if __name__ == "__main__":
    for given in json.load(sys.stdin):
        print(json.dumps(judge(given)))
