"""A message in Slack's form. Text from a cluster goes only where Slack reads no markup."""

import re
from html import escape
from itertools import zip_longest
from typing import Any

from ...projections.notify.notice import EVENTS, Notice
from .outbox import Message
from .wording import Site, headline, remarks, summary, title

# Slack takes 3,000 characters in a block, and shortens a message's own text at 4,000.
_LONGEST_BLOCK, _LONGEST_LINE, _LONGEST_LINK = 2900, 250, 900
_MOST_LINES = 10
# Servers that mimic Slack find mentions and links in any text. A zero-width space breaks both.
_LIVE = re.compile(r"(?<=@)(?=\w)|(?<=:)(?=//)|(?<=\bwww)(?=\.)|(?<=\])(?=\()", re.IGNORECASE)


def as_slack(message: Message, site: Site) -> dict[str, Any]:
    heading = _inert(f"{site.cluster}: {title(message)}", _LONGEST_LINE)
    sentence = _inert(summary(message), _LONGEST_BLOCK - _LONGEST_LINE)
    link = site.link(*message.notices)
    link = escape(link if len(link) <= _LONGEST_LINK else site.page, quote=False)
    sections = [heading, sentence]
    if message.count > 1:
        lines = [f"• {_inert(headline(each), _LONGEST_LINE)}" for each in _some(message.notices)]
        lines += [f"and {message.count - len(lines):,} more"] * (message.count > len(lines))
        sections.insert(1, "\n".join(lines))
    context = [
        {"type": "mrkdwn", "text": f"<{link}|Open in schedlog>", "verbatim": True},
        *(_plain(_inert(remark, _LONGEST_LINE)) for remark in remarks(message)),
        _plain(f"ID {message.id}"),
    ]
    return {
        "text": f"{heading}\n{sentence}\n{link}",
        "blocks": [
            *({"type": "section", "text": _plain(text)} for text in sections),
            {"type": "context", "elements": context},
        ],
        "mrkdwn": False,
        "link_names": False,
        "unfurl_links": False,
        "unfurl_media": False,
    }


def _some(notices: list[Notice]) -> list[Notice]:
    """The events take turns, so that a storm of one hides no other."""
    by_event = ([notice for notice in notices if notice.event == event] for event in EVENTS)
    some = [notice for turn in zip_longest(*by_event) for notice in turn if notice][:_MOST_LINES]
    return sorted(some, key=lambda notice: EVENTS.index(notice.event))


def _plain(text: str) -> dict[str, Any]:
    return {"type": "plain_text", "text": text, "emoji": False}


def _inert(text: str, longest: int) -> str:
    text = "".join(each if each.isprintable() else " " for each in text[: longest + 1])
    text = escape(_LIVE.sub("\u200b", text), quote=False)
    return text if len(text) <= longest else re.sub(r"&\w*$", "", text[: longest - 1]) + "…"
