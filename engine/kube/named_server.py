"""The schedlog server that a user has named for a context of their kubeconfig. Only it gets the context's token."""

import os
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec
import yaml
from msgspec import Struct

from ...events.errors import BadInput
from .kubeconfig import Context

EXTENSION = "schedlog"


class NamedServer(Struct, rename="kebab", omit_defaults=True, forbid_unknown_fields=True):
    """`cluster` is the name of a log on the server."""

    server: str
    cluster: str = ""
    certificate_authority: str = ""
    certificate_authority_data: bytes = b""


def named_server(context: Context) -> NamedServer | None:
    for entry in context.extensions or ():
        if entry.get("name") == EXTENSION:
            try:
                found = msgspec.convert(entry.get("extension"), NamedServer)
            except msgspec.ValidationError as error:
                raise BadInput(
                    f"the extension {EXTENSION} of context {context.name!r} is wrong: {error}"
                ) from None
            if found.certificate_authority:
                found.certificate_authority = str(Path(context.file).parent / found.certificate_authority)
            return found
    return None


def name_server(context: Context, server: NamedServer | None) -> None:
    """Replaces the file that defines the context in one step, under the lock that kubectl takes."""
    path, lock = Path(context.file).resolve(), Path(f"{context.file}.lock")
    unfinished = path.with_name(f".{path.name}.{EXTENSION}")
    try:
        lock.touch(exist_ok=False)
    except FileExistsError:
        raise BadInput(f"another program is changing the kubeconfig; if not, remove {lock}") from None
    except OSError as error:
        raise BadInput(f"cannot write {path}: {error.strerror}") from None
    try:
        text = _edited(path.read_bytes(), context.name, server)
        with open(unfinished, "wb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            file.write(text.encode())
            file.flush()
            os.fsync(file.fileno())
        unfinished.chmod(path.stat().st_mode)
        os.replace(unfinished, path)
    except OSError as error:
        raise BadInput(f"cannot write {path}: {error.strerror}") from None
    finally:
        lock.unlink()
        with suppress(OSError):
            unfinished.unlink()


def _edited(data: bytes, name: str, server: NamedServer | None) -> str:
    """It works on YAML's nodes, so that every other value keeps its spelling. An anchored node is never changed."""
    root: Any = yaml.compose(data, yaml.SafeLoader)
    root.flow_style = False  # What begins with a brace is read as JSON.
    contexts = _field(root, "contexts")
    entry = next((each for each in reversed(contexts.value if contexts else ()) if _name(each) == name), None)
    context = entry and _field(entry, "context")
    if entry is None or not isinstance(context, yaml.MappingNode):
        raise BadInput(f"context {name!r} is not written out in its file: add the extension by hand")
    listed = _field(context, "extensions")
    kept = [
        each
        for each in (listed.value if isinstance(listed, yaml.SequenceNode) else ())
        if _name(each) != EXTENSION
    ]
    own = [] if server is None else [{"name": EXTENSION, "extension": msgspec.to_builtins(server)}]
    changed: Any = yaml.compose(
        yaml.safe_dump({"context": {"extensions": own}}, sort_keys=False), yaml.SafeLoader
    )
    fields = changed.value[0][1].value
    fields[0][1].value[:0] = kept
    fields[:] = [pair for pair in context.value if pair[0].value != "extensions"] + (
        fields if kept or own else []
    )
    entry.value = [changed.value[0] if pair[0].value == "context" else pair for pair in entry.value]
    text: str = yaml.serialize(root, Dumper=yaml.SafeDumper, allow_unicode=True, width=2**30)
    return text


def _field(node: yaml.Node, name: str) -> yaml.Node | None:
    pairs = node.value if isinstance(node, yaml.MappingNode) else ()
    return next((value for key, value in pairs if key.value == name), None)


def _name(node: yaml.Node) -> object:
    return (found := _field(node, "name")) and found.value
