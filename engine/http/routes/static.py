"""The page's own files, from inside the package."""

from functools import cache
from pathlib import Path

from litestar import Response, get
from litestar.params import FromPath

from ....events.errors import NotFound

_WEB = Path(__file__).parents[2] / "web"
# Not the system's table, which may call a script plain text: browsers then refuse to run it.
_MEDIA_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}


@cache
def _listing() -> dict[str, Path]:
    return {
        path.relative_to(_WEB).as_posix(): path for path in _WEB.rglob("*") if path.suffix in _MEDIA_TYPES
    }


def _file(name: str) -> Response[bytes]:
    """The name is compared with the folder's listing, and never becomes part of a path."""
    if path := _listing().get(name):
        return Response(path.read_bytes(), media_type=_MEDIA_TYPES[path.suffix])
    raise NotFound(f"the page has no file named {name[:80]}")


@get("/", include_in_schema=False)
async def get_page() -> Response[bytes]:
    return _file("index.html")


@get("/static/{name:path}", include_in_schema=False)
async def get_static(name: FromPath[str]) -> Response[bytes]:
    return _file(name.removeprefix("/"))


ROUTES = [get_page, get_static]
