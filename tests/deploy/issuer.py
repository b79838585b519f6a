"""A mock OpenID Connect issuer on loopback, at which one user is always logged in."""

import base64
import json
import secrets
import ssl
import subprocess
import threading
import time
from hashlib import sha256
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode

from support.kube import kube_program

CLIENT = "kubernetes"


def _openssl(*args, input=None):
    return subprocess.run(
        [kube_program("openssl"), *args], input=input, check=True, capture_output=True
    ).stdout


def _base64(data):
    return base64.urlsafe_b64encode(data).rstrip(b"=").decode()


def self_signed(folder):
    """The files of a new certificate for 127.0.0.1, and of its key."""
    certificate, key = folder / "tls.crt", folder / "tls.key"
    request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    _openssl(*request.split(), "-out", certificate, "-keyout", key)
    return certificate, key


class Issuer(ThreadingHTTPServer):
    """It signs ID tokens with its certificate's key. Its access tokens are opaque."""

    group, client_secret = "team", "s3cret"

    def __init__(self, folder):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.certificate, self._key = self_signed(folder)
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(self.certificate, self._key)
        self.socket = context.wrap_socket(self.socket, server_side=True, do_handshake_on_connect=False)
        self.url = f"https://127.0.0.1:{self.server_port}"
        self.logins = {}
        self.kube_flags = (
            f"--oidc-issuer-url={self.url}",
            f"--oidc-client-id={CLIENT}",
            f"--oidc-ca-file={self.certificate}",
            "--oidc-groups-claim=groups",
        )

    def __enter__(self):
        threading.Thread(target=self.serve_forever, daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def keys(self):
        modulus = bytes.fromhex(
            _openssl("rsa", "-in", self._key, "-noout", "-modulus").decode().split("=")[1]
        )
        return {"keys": [{"kty": "RSA", "alg": "RS256", "use": "sig", "n": _base64(modulus), "e": "AQAB"}]}

    def id_token(self, **claims):
        claims |= {"iss": self.url, "aud": CLIENT, "exp": int(time.time()) + 600, "sub": "tenant"}
        claims |= {"email": "tenant@example.com", "email_verified": True, "groups": [self.group]}
        signed = ".".join(_base64(json.dumps(part).encode()) for part in ({"alg": "RS256"}, claims))
        return f"{signed}.{_base64(_openssl('dgst', '-sha256', '-sign', self._key, input=signed.encode()))}"


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def _answer(self, status, body, **headers):
        self.send_response(status)
        for name, value in ({"Content-Type": "application/json"} | headers).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def do_GET(self):
        issuer, (path, _, query) = self.server, self.path.partition("?")
        if path == "/authorize":
            code = secrets.token_hex(8)
            login = issuer.logins[code] = dict(parse_qsl(query))
            back = urlencode({"code": code, "state": login["state"]})
            self._answer(302, {}, Location=f"{login['redirect_uri']}?{back}")
        elif path == "/keys":
            self._answer(200, issuer.keys())
        else:
            paths = {"issuer": "", "authorization_endpoint": "/authorize", "token_endpoint": "/token"}
            self._answer(
                200, {name: issuer.url + end for name, end in (paths | {"jwks_uri": "/keys"}).items()}
            )

    def do_POST(self):
        issuer = self.server
        form = dict(parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode()))
        if form.get("client_secret") != issuer.client_secret:
            return self._answer(401, {"error": "invalid_client"})
        login = issuer.logins.pop(form["code"])
        assert _base64(sha256(form["code_verifier"].encode()).digest()) == login["code_challenge"]
        tokens = {"access_token": "opaque", "id_token": issuer.id_token(nonce=login["nonce"])}
        return self._answer(200, tokens | {"token_type": "Bearer", "expires_in": 600})
