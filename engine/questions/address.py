"""A server's URL, and the ways by which a token may travel to it."""

import re
import ssl
from ipaddress import ip_address
from pathlib import Path
from urllib.request import getproxies, proxy_bypass

from yarl import URL

from ...events.errors import BadInput

_FORM = "write it as https://HOST[:PORT][/PATH]"


def server_url(text: str) -> URL:
    """No message quotes the text, which may hold a secret."""
    try:
        url = URL(text.strip())
    except ValueError:
        url = URL()
    if url.scheme not in ("http", "https") or not url.host:
        other = ". A NATS server is given with --nats" * (url.scheme in ("nats", "tls"))
        raise BadInput(f"the server's address is no URL: {_FORM}{other}")
    if url.user or url.password or url.query_string:
        raise BadInput(f"the server's URL can hold no login and no query: {_FORM}, and set SCHEDLOG_TOKEN")
    return url.with_path(
        url.raw_path.rstrip("/"), encoded=True
    )  # It drops the fragment of a link to the page.


def is_loopback(url: URL) -> bool:
    try:
        return ip_address(url.host or "").is_loopback
    except ValueError:
        return url.host == "localhost"


def require_private(url: URL) -> None:
    """Raises BadInput unless a token may be sent there."""
    if url.scheme != "https" and not is_loopback(url):
        raise BadInput(
            f"a token is sent only over TLS or to this machine, and {url} is neither: "
            "use https://, or `kubectl port-forward` and http://127.0.0.1:PORT"
        )


def proxy_for(url: URL) -> str | None:
    """The environment's proxy. Loopback has none, so a token meets a proxy only inside a TLS tunnel."""
    if is_loopback(url) or proxy_bypass(f"{url.host}:{url.port}"):
        return None
    proxy = getproxies().get(url.scheme)
    if proxy and "://" not in proxy:
        return f"http://{proxy}"
    if proxy and not proxy.lower().startswith(("http://", "https://")):
        raise BadInput(
            f"{url.scheme}_proxy must start with http:// or https://, or no_proxy must name {url.host}"
        )
    return proxy


def read_authority(given: Path | bytes) -> str:
    """The certificates alone, without a key beside them, a BOM or UTF-16's zeros."""
    try:
        data = given.read_bytes() if isinstance(given, Path) else given
    except OSError as error:
        raise BadInput(f"cannot read the authority in {given!s}: {error.strerror}") from None
    text = data.replace(b"\0", b"").decode("ascii", "ignore")
    return "".join(f"{each}\n" for each in re.findall("-+BEGIN CERTIFICATE-+[^-]*-+END CERTIFICATE-+", text))


def trusting(authority: str | None) -> ssl.SSLContext:
    """It trusts only this authority, or without one those of the system."""
    if authority is None:
        return ssl.create_default_context()
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    try:
        context.load_verify_locations(cadata=authority)
    except (ssl.SSLError, ValueError):
        raise BadInput("the server's authority is no PEM certificate") from None
    return context


def authorization(token: str) -> str:
    if not re.fullmatch("[ -~]+", token := token.strip()):
        raise BadInput("the token is empty, or holds a line break or a character that is not ASCII")
    return f"Bearer {token}"
