"""The `notify` command."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from ..jetstream.target import Target
from .commands import command, option
from .door import ADDRESS
from .ignored import no_effect, warn
from .recording import Listen, serving


class Form(StrEnum):
    JSON = "json"
    SLACK = "slack"


@command("notify", without=("file",))
async def notify_(
    target: Target,
    webhook: Annotated[
        str | None, option("--webhook", "Where to post. Safer in SCHEDLOG_WEBHOOK.", metavar="URL")
    ] = None,
    format: Annotated[
        Form | None, option("--format", "If not given, slack for hooks.slack.com, and else json.")
    ] = None,
    rules: Annotated[
        Path | None,
        option("--rules", "Who is told of what, in YAML. Without it, all is posted.", metavar="FILE"),
    ] = None,
    page_url: Annotated[
        str, option("--page-url", "Where readers reach `serve`, for links.", metavar="URL")
    ] = f"http://{ADDRESS}",
    waited: Annotated[str, option("--waited", "A wait this long is told.", metavar="DURATION")] = "1h",
    listen: Listen = None,
) -> None:
    """Post long waits, jobs that never fit or are killed, and findings. A second notifier stands by."""
    from datetime import UTC, datetime

    began = datetime.now(UTC)

    from ..jetstream.connection import connect
    from ..log.stream import StreamLog
    from ..notify.notifier import notify
    from ..notify.settings import DEFAULT, page_address, webhooks_of
    from ..runtime.health import health_server

    webhooks, page = webhooks_of(webhook, format, rules, waited, warn), page_address(page_url)
    if all(hook.name != DEFAULT for hook in webhooks):
        no_effect("webhook", "when each rule has a webhook of its own: add the rule {} to post all to it")

    async def work() -> None:
        async with connect(target) as client, health_server(listen, lambda: client.is_connected):
            await notify(await StreamLog.await_open(client, target.cluster), webhooks, page, began)

    await serving(work())
