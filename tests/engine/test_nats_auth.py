"""Logging in to real nats-servers."""

import asyncio
import base64
import json
import os
import subprocess
import time

import nkeys
import pytest

from schedlog.engine.errors import Unreachable
from schedlog.engine.jetstream.connection import connect
from schedlog.engine.jetstream.target import Target
from schedlog.events.errors import BadInput
from support.kube import kube_program
from support.servers import NatsServer, schedlog

PASSWORD = "hunter2/@,:%"
ENCODED = "hunter2%2F%40%2C%3A%25"
USERS = f'authorization {{ user: ann, password: "{PASSWORD}" }}'


async def works(**options):
    async with connect(Target(**options)) as client:
        return (await client.jetstream().account_info()).streams == 0


async def refusal(**options):
    with pytest.raises(BadInput) as caught:
        await works(**options)
    assert "hunter2" not in str(caught.value) + repr(Target(**options))
    return str(caught.value)


@pytest.fixture(scope="module")
def guarded(tmp_path_factory):
    with NatsServer("system", tmp_path_factory.mktemp("guarded"), USERS) as server:
        yield f"127.0.0.1:{server.port}"


async def test_user_and_password(guarded):
    assert await works(nats=f"nats://ann:{ENCODED}@{guarded}")
    assert await works(nats=guarded, nats_user="ann", nats_password=PASSWORD)
    assert await works(nats=f"ann@{guarded}", nats_password=PASSWORD)
    assert "refuses the login" in await refusal(nats=f"ann:hunter2@{guarded}")
    assert "needs a login" in await refusal(nats=guarded)


def test_commands_take_the_login_from_variables(guarded):
    env = {"SCHEDLOG_NATS": guarded, "SCHEDLOG_NATS_USER": "ann", "SCHEDLOG_NATS_PASSWORD": PASSWORD}
    assert schedlog("status", env=env).returncode == 0
    wrong = schedlog("status", "--nats-user", "bob", env=env)
    assert wrong.returncode == 2
    assert "refuses the login" in wrong.stderr
    assert "hunter2" not in wrong.stderr


async def test_token(tmp_path):
    with NatsServer("recent", tmp_path, f'authorization {{ token: "{PASSWORD}" }}') as server:
        assert await works(nats=f"nats://{ENCODED}@127.0.0.1:{server.port}")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"nats": "http://ann:hunter2@HERE"}, "no NATS address"),
        ({"nats": "nats://ann:hunter2"}, "no NATS address"),
        ({"nats": "nats://hunter2,x@HERE"}, "%2C"),
        ({"nats": "nats://127.0.0.1:70000"}, "no NATS address"),
        ({"nats": "a:hunter2@HERE,b:hunter2@HERE"}, "different logins"),
        ({"nats": "a:hunter2@HERE", "nats_creds": "junk"}, "one NATS login"),
        ({"nats_password": "hunter2"}, "go together"),
        ({"nats_user": "ann"}, "go together"),
        ({"nats": None, "nats_user": "ann", "nats_password": "hunter2"}, "add --nats URL"),
        ({"nats_creds": "absent"}, "--nats-creds"),
        ({"nats_creds": "junk"}, "no credentials file"),
        ({"nats_creds": "damaged"}, "seed .* is damaged"),
        ({"nats_ca": "absent"}, "--nats-ca"),
        ({"nats_ca": "junk"}, "no PEM certificate"),
        ({"nats_key": "junk"}, "add --nats-cert"),
        ({"nats_cert": "junk", "nats_key": "junk"}, "PEM pair"),
    ],
)
async def test_mistakes_are_named(guarded, tmp_path, options, cause):
    (tmp_path / "junk").write_text("hunter2\n")
    (tmp_path / "damaged").write_text(creds_text("a.b.c", "SUhunter2"))
    given = {"nats": "HERE", "data_dir": tmp_path} | options
    given |= {name: tmp_path / v for name, v in options.items() if v in ("junk", "absent", "damaged")}
    given["nats"] = given["nats"] and given["nats"].replace("HERE", guarded)
    with pytest.raises(BadInput, match=cause) as caught:
        await works(**given)
    assert "hunter2" not in str(caught.value)


def certificate(folder, name, *more):
    key = ("-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout", f"{name}.key")
    command = [kube_program("openssl"), "req", "-x509", *key, "-subj", f"/CN={name}", "-out", f"{name}.crt"]
    subprocess.run([*command, *more], cwd=folder, check=True, capture_output=True)


async def test_tls_with_client_certificates(tmp_path):
    certificate(tmp_path, "ca", "-addext", "keyUsage=keyCertSign")
    for name in ("server", "client"):
        signed = ("-CA", "ca.crt", "-CAkey", "ca.key", "-addext", "subjectAltName=IP:127.0.0.1")
        certificate(tmp_path, name, *signed)
    config = 'tls { cert_file: "server.crt", key_file: "server.key", ca_file: "ca.crt", verify: true }'
    ca = {"nats_ca": tmp_path / "ca.crt"}
    pair = {"nats_cert": tmp_path / "client.crt", "nats_key": tmp_path / "client.key"}
    with NatsServer("recent", tmp_path, config) as server:
        url = f"tls://127.0.0.1:{server.port}"
        assert await works(nats=url, **ca, **pair)
        assert "not trusted" in await refusal(nats=url, **pair)
        assert "mismatch" in await refusal(nats=f"tls://localhost:{server.port}", **ca, **pair)
        with pytest.raises((BadInput, Unreachable), match="--nats-cert"):  # The alert, or only the reset.
            await works(nats=url, **ca)


async def test_tls_never_falls_back_to_plain_text(guarded):
    assert "offers no TLS" in await refusal(nats=f"tls://ann:{ENCODED}@{guarded}")


def new_key(prefix):
    return nkeys.from_seed(nkeys.encode_seed(os.urandom(32), prefix))


def jwt(issuer, subject, **claims):
    def part(data):
        return base64.urlsafe_b64encode(data).rstrip(b"=")

    names = {"iss": issuer.public_key.decode(), "sub": subject.public_key.decode()}
    body = names | {"iat": int(time.time()), "nats": {"version": 2, **claims}}
    signed = b".".join(part(json.dumps(x).encode()) for x in ({"typ": "JWT", "alg": "ed25519-nkey"}, body))
    return (signed + b"." + part(issuer.sign(signed))).decode()


def creds_text(token, seed):
    return (
        f"-----BEGIN NATS USER JWT-----\n{token}\n------END NATS USER JWT------\n\n"
        f"-----BEGIN USER NKEY SEED-----\n{seed}\n------END USER NKEY SEED------\n"
    )


async def test_credentials_file(tmp_path):
    operator, user = new_key(nkeys.PREFIX_BYTE_OPERATOR), new_key(nkeys.PREFIX_BYTE_USER)
    system, account, stranger = (new_key(nkeys.PREFIX_BYTE_ACCOUNT) for _ in range(3))
    unlimited = dict.fromkeys(("subs", "data", "payload"), -1)
    limits = unlimited | dict.fromkeys(("conn", "disk_storage", "streams", "consumer"), -1)
    accounts = {
        system.public_key.decode(): jwt(operator, system, type="account"),
        account.public_key.decode(): jwt(operator, account, type="account", limits=limits),
    }
    config = (
        f"operator: {jwt(operator, operator, type='operator')}\nresolver: MEMORY\n"
        f"system_account: {system.public_key.decode()}\nresolver_preload: {json.dumps(accounts)}"
    )
    creds = tmp_path / "user.creds"

    def issue(issuer, newline="\n"):
        text = creds_text(jwt(issuer, user, type="user", **unlimited), user.seed.decode())
        creds.write_text(text, newline=newline)

    with NatsServer("recent", tmp_path, config) as server:
        issue(stranger)
        assert "refuses the login" in await refusal(nats=server.url, nats_creds=creds)
        issue(account, newline="\r\n")
        assert await works(nats=server.url, nats_creds=creds)
        async with connect(Target(nats=server.url, nats_creds=creds)) as client:
            creds.write_text("")
            server.kill()
            server.start()
            async with asyncio.timeout(20):
                while not (client.stats["reconnects"] and client.is_connected):
                    await asyncio.sleep(0.02)


async def test_a_missing_permission_is_reported(tmp_path, caplog):
    config = 'authorization { users: [{user: ann, password: x, permissions: {publish: {deny: ">"}}}] }'
    with NatsServer("recent", tmp_path, config) as server:
        async with connect(Target(nats=f"ann:x@127.0.0.1:{server.port}")) as client:
            for _ in range(2):
                await client.publish("somewhere")
                await client.flush()
                await client.flush()
    assert caplog.text.count('permissions violation for publish to "somewhere"') == 1


@pytest.mark.parametrize("waiting_for", ["a message", "something else"])
async def test_a_connection_closed_for_good_is_unreachable(nats_url, waiting_for):
    with pytest.raises(Unreachable, match=r"closed the connection.*maximum payload"):
        async with asyncio.timeout(20), connect(Target(nats=nats_url)) as client:
            subscription = await client.subscribe("quiet")
            # The server hangs up on a line that announces more than it takes.
            client._transport.write(f"PUB big {client.max_payload + 1}\r\n".encode())
            await (subscription.next_msg(None) if waiting_for == "a message" else asyncio.Event().wait())
