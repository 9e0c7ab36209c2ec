"""An OAuth 2.0 and OpenID Connect server made of Authlib, and an API that takes its tokens.

It runs behind nginx, which passes on the client's certificate. A client's ID names the way in which it
authenticates. Tokens are bound to the certificate that fetched them, and a refresh token works once.

The test posts changes to SETTINGS at /lab/settings, and reads what happened at /lab/events.
"""

import json
import logging
import sys
import time
from contextlib import suppress
from dataclasses import dataclass
from types import SimpleNamespace
from urllib.parse import unquote, urlencode

import signatures
from authlib.integrations.flask_oauth2 import AuthorizationServer, ResourceProtector, current_token
from authlib.jose import JsonWebKey, jwt
from authlib.oauth2 import rfc6749, rfc6750, rfc7009, rfc7523, rfc7636, rfc8628, rfc9207
from authlib.oidc.core import UserInfo
from authlib.oidc.core.grants import OpenIDCode
from cryptography import x509
from flask import Flask, g, redirect, request
from requests.structures import CaseInsensitiveDict
from werkzeug.middleware.proxy_fix import ProxyFix
from werkzeug.serving import make_server

ISSUER = "https://auth.test"
METHODS = ["client_secret_basic", "client_secret_post", "private_key_jwt", "tls_client_auth", "none"]
SETTINGS = {
    "secret": "s3cr:t/+ %41",
    "publicKey": "",
    "audience": f"{ISSUER}/token",
    "lifetime": 3600,
    "idTokenIssuer": ISSUER,
    "consent": "grant",  # or "deny", or "pending"
    "slowDowns": 0,  # How many of the next polls that wait for consent are told to slow down.
    "metadata": "openid-configuration",  # The one well-known document that is there.
    "tokenHost": "auth.test",
    "aliasHost": "",
    "held": "",  # Requests to this path wait, and are then handled as the settings say by that time.
    "failing": "",  # Requests to this path get 503.
    "retryAfter": "",
    "requiresPush": False,  # Whether it takes an authorization request only if that has been pushed.
    "scheme": "",  # How payments must be signed: a name in signatures.py.
}
PUSHED = []
EVENTS, TOKENS, CODES, DEVICES, SEEN_IDS = [], [], {}, {}, set()
SIGNING_KEY = JsonWebKey.generate_key("EC", "P-256", is_private=True)


def certificate():
    pem = unquote(request.headers.get("X-Client-Certificate", ""))
    return x509.load_pem_x509_certificate(pem.encode()) if pem else None


@dataclass
class Client(rfc6749.ClientMixin):
    client_id: str
    id_token_signed_response_alg = "ES256"

    def get_client_id(self):
        return self.client_id

    def get_allowed_scope(self, scope):
        return scope

    def check_client_secret(self, secret):
        return secret == SETTINGS["secret"]

    def check_endpoint_auth_method(self, method, endpoint):
        return method == self.client_id

    def check_redirect_uri(self, uri):
        return uri.startswith(("http://127.0.0.1:", "http://localhost:"))

    def check_response_type(self, response_type):
        return response_type == "code"

    def check_grant_type(self, grant_type):
        return True


class Token(rfc6749.TokenMixin):
    def __init__(self, issued, asked):
        self.issued, self.client, self.certificate = issued, asked.client, certificate()
        # Longer than it says, so that a slow machine meets no 401.
        self.expires = time.time() + issued["expires_in"] + 60
        self.revoked = set()

    def check_client(self, client):
        return client == self.client

    def get_scope(self):
        return self.issued.get("scope")

    def is_expired(self):
        return time.time() > self.expires

    def is_revoked(self):
        return "access_token" in self.revoked or self.certificate not in (None, certificate())


def find_token(kind, text):
    return next((token for token in TOKENS if token.issued.get(kind) == text), None)


class ClientCredentials(rfc6749.ClientCredentialsGrant):
    TOKEN_ENDPOINT_AUTH_METHODS = METHODS


class AuthorizationCode(rfc6749.AuthorizationCodeGrant):
    TOKEN_ENDPOINT_AUTH_METHODS = METHODS

    def save_authorization_code(self, code, asked):
        data = asked.payload.data
        CODES[code] = SimpleNamespace(
            code=code,
            code_challenge=data["code_challenge"],
            code_challenge_method=data["code_challenge_method"],
            get_redirect_uri=lambda: data["redirect_uri"],
            get_scope=lambda: data.get("scope"),
            get_nonce=lambda: data.get("nonce"),
            get_auth_time=lambda: None,
            get_acr=lambda: None,
            get_amr=lambda: None,
        )

    def query_authorization_code(self, code, client):
        return CODES.get(code)

    def delete_authorization_code(self, authorization_code):
        del CODES[authorization_code.code]

    def authenticate_user(self, authorization_code):
        return "ann"


class Refresh(rfc6749.RefreshTokenGrant):
    TOKEN_ENDPOINT_AUTH_METHODS = METHODS
    INCLUDE_NEW_REFRESH_TOKEN = True

    def authenticate_refresh_token(self, refresh_token):
        token = find_token("refresh_token", refresh_token)
        return token if token and "refresh_token" not in token.revoked else None

    def authenticate_user(self, refresh_token):
        return "ann"

    def revoke_old_credential(self, refresh_token):
        refresh_token.revoked.add("refresh_token")


class DeviceCode(rfc8628.DeviceCodeGrant):
    TOKEN_ENDPOINT_AUTH_METHODS = METHODS

    def query_device_credential(self, device_code):
        return DEVICES.get(device_code)

    def query_user_grant(self, user_code):
        return None if SETTINGS["consent"] == "pending" else ("ann", SETTINGS["consent"] == "grant")

    def should_slow_down(self, credential):
        SETTINGS["slowDowns"] -= 1
        return SETTINGS["slowDowns"] >= 0


class BearerGrant(rfc7523.JWTBearerGrant):
    def resolve_issuer_client(self, issuer):
        return Client(issuer)

    def resolve_client_key(self, client, headers, payload):
        return SETTINGS["publicKey"]

    def authenticate_user(self, subject):
        return subject if subject == "ann" else None

    def has_granted_permission(self, client, user):
        return True


class DeviceAuthorization(rfc8628.DeviceAuthorizationEndpoint):
    CLIENT_AUTH_METHODS = METHODS
    INTERVAL = 1

    def get_verification_uri(self):
        return f"{ISSUER}/activate"

    def save_device_credential(self, client_id, scope, data):
        DEVICES[data["device_code"]] = rfc8628.DeviceCredentialDict(data, client_id=client_id, scope=scope)


class Revocation(rfc7009.RevocationEndpoint):
    CLIENT_AUTH_METHODS = METHODS

    def query_token(self, token_string, token_type_hint):
        return find_token(token_type_hint, token_string)

    def revoke_token(self, token, asked):
        token.revoked.add(asked.form["token_type_hint"])


class OpenID(OpenIDCode):
    def exists_nonce(self, nonce, asked):
        return False

    def get_jwt_config(self, grant):
        return {"key": SIGNING_KEY, "alg": "ES256", "iss": SETTINGS["idTokenIssuer"], "exp": 600}

    def generate_user_info(self, user, scope):
        return UserInfo(sub=user)


class Issuer(rfc9207.IssuerParameter):
    def get_issuer(self):
        return ISSUER


class Assertion(rfc7523.JWTBearerClientAssertion):
    CLIENT_AUTH_METHOD = "private_key_jwt"

    def validate_jti(self, claims, jti):
        is_new = jti not in SEEN_IDS
        SEEN_IDS.add(jti)
        return is_new

    def resolve_client_public_key(self, client, headers):
        g.event["algorithm"] = f"{headers['alg']} {headers.get('kid', '')}".strip()
        return SETTINGS["publicKey"]


class Bearer(rfc6750.BearerTokenValidator):
    def authenticate_token(self, token_string):
        return find_token("access_token", token_string)


def save_token(issued, asked):
    TOKENS.append(Token(issued, asked))
    g.event["issued"] = [issued[kind] for kind in ("access_token", "refresh_token") if kind in issued]


def by_certificate(query_client, asked):
    return query_client(asked.payload.client_id) if certificate() else None


def by_assertion(query_client, asked):
    return Assertion(SETTINGS["audience"])(query_client, asked)


app = Flask(__name__)
app.config["OAUTH2_REFRESH_TOKEN_GENERATOR"] = True
server = AuthorizationServer(app, lambda name: Client(name) if name in METHODS else None, save_token)
server._token_generators["default"].expires_generator = lambda *_: SETTINGS["lifetime"]
server.register_client_auth_method("tls_client_auth", by_certificate)
server.register_client_auth_method("private_key_jwt", by_assertion)
server.register_grant(AuthorizationCode, [rfc7636.CodeChallenge(required=True), OpenID(require_nonce=True)])
for grant in (ClientCredentials, Refresh, DeviceCode, BearerGrant):
    server.register_grant(grant)
server.register_endpoint(DeviceAuthorization)
server.register_endpoint(Revocation)
server.register_extension(Issuer())
protected = ResourceProtector()
protected.register_token_validator(Bearer())


@app.before_request
def begin():
    body = request.get_data(as_text=True)
    shown = certificate()
    g.event = {
        "method": request.method,
        "host": request.host,
        "path": request.path,
        "form": request.form.to_dict() if request.path != "/api" else {},
        "bodySize": len(body),
        "client": shown.subject.rfc4514_string() if shown else "",
        "issued": [],
    }
    if assertion := request.form.get("assertion") or request.form.get("client_assertion"):
        with suppress(Exception):
            claims = jwt.decode(assertion, SETTINGS["publicKey"])
            members = {**claims.header, **claims}
            g.event["jwt"] = {name: v if isinstance(v, str) else json.dumps(v) for name, v in members.items()}
    if not request.path.startswith("/lab/"):
        EVENTS.append(g.event)
    while request.path == SETTINGS["held"]:
        time.sleep(0.005)
    if request.path == SETTINGS["failing"]:
        said = {"error": "temporarily_unavailable", "error_description": f"Closed for stocktaking. {body}"}
        return said, 503, {"Retry-After": SETTINGS["retryAfter"]} if SETTINGS["retryAfter"] else {}


@app.after_request
def end(response):
    g.event["status"] = response.status_code
    g.event["error"] = response.json.get("error") if request.path == "/token" and response.is_json else None
    return response


@app.get("/.well-known/<document>")
def discovery(document):
    if document != SETTINGS["metadata"]:
        return "", 404

    def endpoints(host):
        paths = {"token": "token", "revocation": "revoke", "device_authorization": "device"}
        return {f"{name}_endpoint": f"https://{host}/{path}" for name, path in paths.items()}

    return {
        "issuer": ISSUER,
        "authorization_endpoint": f"{ISSUER}/authorize",
        "authorization_response_iss_parameter_supported": True,
        "pushed_authorization_request_endpoint": f"{ISSUER}/par",
        "require_pushed_authorization_requests": SETTINGS["requiresPush"],
        "mtls_endpoint_aliases": endpoints(SETTINGS["aliasHost"]) if SETTINGS["aliasHost"] else None,
        **endpoints(SETTINGS["tokenHost"]),
    }


@app.post("/par")
def push():
    client = server.authenticate_client(server.create_oauth2_request(None), METHODS)
    PUSHED.append({**request.form.to_dict(), "client_id": client.client_id})
    return {"request_uri": f"urn:ietf:params:oauth:request_uri:{len(PUSHED) - 1}", "expires_in": 60}, 201


@app.get("/authorize")
def authorize():
    if reference := request.args.get("request_uri"):
        return redirect("/consent?" + urlencode(PUSHED[int(reference.rpartition(":")[2])]))
    return ("push it", 400) if SETTINGS["requiresPush"] else consent()


@app.get("/consent")
def consent():
    user = "ann" if SETTINGS["consent"] == "grant" else None
    return server.create_authorization_response(
        grant_user=user, grant=server.get_consent_grant(end_user="ann")
    )


@app.post("/token")
def token():
    return server.create_token_response()


@app.post("/device")
def device():
    return server.create_endpoint_response(DeviceAuthorization.ENDPOINT_NAME)


@app.post("/revoke")
def revoke():
    return server.create_endpoint_response(Revocation.ENDPOINT_NAME)


@app.route("/api", methods=["GET", "PUT", "POST"])
@protected()
def api():
    return f"token {TOKENS.index(current_token) + 1}"


@app.post("/v1/payments/<product>")
@protected()
def pay(product):
    sent = signatures.Request("POST", request.path, CaseInsensitiveDict(request.headers), request.get_data())
    if reason := signatures.objection(SETTINGS["scheme"], sent, SETTINGS["publicKey"]):
        return {"error": reason}, 400
    return {"transactionStatus": "RCVD"}, 201


@app.get("/echo")
@protected()
def echo():
    return request.headers["Authorization"]


@app.get("/never")
def never():
    return "never", 401


@app.post("/lab/settings")
def settings():
    SETTINGS.update(request.get_json(force=True))
    return ""


@app.post("/lab/revoke-access")
def revoke_access():
    for issued in TOKENS:
        issued.revoked.add("access_token")
    return ""


@app.get("/lab/events")
def events():
    return EVENTS


logging.getLogger("werkzeug").setLevel(logging.ERROR)
listener = make_server("127.0.0.1", int(sys.argv[1]), ProxyFix(app), threaded=True)
print("ready", flush=True)
listener.serve_forever()
