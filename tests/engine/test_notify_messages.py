"""The notifier's settings, and the forms of its messages. Nothing is posted here."""

import json
import re

import pytest

from schedlog.engine.notify.outbox import MOST_LISTED, Message, Outbox, Saved
from schedlog.engine.notify.settings import page_address, webhooks_of
from schedlog.engine.notify.slack import as_slack
from schedlog.engine.notify.wording import Site
from schedlog.events.errors import BadInput
from schedlog.events.times import EPOCH
from schedlog.projections.notify.notice import Notice, id_of
from support.webhooks import SECRET

URL, OTHER = f"https://chat.example/{SECRET}", f"https://hooks.slack.com/services/{SECRET}"
SITE = Site("prod", "https://schedlog.example")
RULES = """\
rules:
  - {namespace: [nlp, nlp-dev], waited: 10m, webhook_env: NLP}
  - {selector: {team: nlp}, events: "killed,preempted", webhook_env: NLP}
  - queue: gpus
"""


@pytest.fixture
def read(tmp_path, monkeypatch):
    monkeypatch.setenv("NLP", OTHER)

    def read(text, url=URL, encoding="utf-8"):
        (tmp_path / "rules.yaml").write_bytes(text.encode(encoding))
        return webhooks_of(url, None, tmp_path / "rules.yaml", "1h")

    return read


def test_rules_that_share_a_url_share_a_webhook(read):
    team, rest = read(RULES)
    assert (team.name, team.format, rest.name, rest.format) == ("NLP", "slack", "default", "json")
    assert [rule.waited for rule in team.rules] == [600, 3600]
    assert team.rules[1].selector == [("team", {"nlp"}, False)]
    assert SECRET not in repr(team)
    for encoding in ("utf-8-sig", "utf-16"):
        assert read(RULES.replace("\n", "\r\n"), encoding=encoding) == [team, rest]
    assert read("rules: []") == read("") == webhooks_of(URL, None, None, "1h")


def test_rules_with_no_effect_get_a_warning(read, caplog):
    read(RULES + "  - {queue: root.ml_1, waited: 5m, events: [waited]}")
    read("# rules:\n#   - namespace: nlp")
    read("rules: [{}, {waited: 5m, events: [killed]}]")
    empty, idle = caplog.messages
    assert "no rules, so all is posted" in empty and re.match("rule 2 .* waited has no effect", idle)


def test_slacks_host_means_its_form_unless_told_otherwise():
    assert [webhooks_of(OTHER, given, None, "1h")[0].format for given in (None, "json")] == ["slack", "json"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (f"rules: [{{webhook: {URL}, namespaces: a}}]", "rule 1 .* unknown field `namespaces`"),
        (f"rules:\n- webhook: '{URL}\n", "line 3 is not valid YAML"),
        (f"rules:\n\t- webhook: {URL}\n", "line 2 .* tab"),
        (f"rules: [{{webhook_env: {URL}}}]", "name of a variable"),
        (f"rules: [{{format: {URL}}}]", "format"),
        (f"rules: [{{}}, {{webhook: chat.example/{SECRET}}}]", "rule 2 .* needs https:// or http://"),
        ("rules: [{webhook_env: UNSET_HOOK}]", "UNSET_HOOK is not set"),
        ("rules: [{namespace: }]", "got `null`"),
        ("rules: [{namespace: []}]", "empty"),
        ("rules: [{namespace: 'team-*'}]", "no patterns"),
        ("rules: [{queue: 'gpu-*'}]", "no name of a queue"),
        ("rules: [{queue: “gpus”}]", "no name of a queue"),
        ("rules: [{namespace: a, namespace: b}]", "given twice"),
        ("rules: [{events: [never-fit]}]", "Did you mean never-fits"),
        ("rules: [{waited: soon}]", "not a duration"),
        ("rules: [{waited: 999999w}]", "at most 366d"),
        ("rules: [{selector: 'a b'}]", "not a label selector"),
        ("rules: [{format: json}, {format: slack}]", "another format"),
        ("- namespace: a", "Write them as in"),
    ],
)
def test_a_bad_rule_is_named_and_no_url_is_quoted(read, text, cause):
    with pytest.raises(BadInput, match=cause) as raised:
        read(text)
    assert SECRET not in str(raised.value)


def test_it_needs_a_webhook_and_a_page_without_a_login(read):
    with pytest.raises(BadInput, match="nowhere to post"):
        webhooks_of(None, None, None, "1h")
    with pytest.raises(BadInput, match=r"rule 3 .* --webhook is not given"):
        read(RULES, url=None)
    with pytest.raises(BadInput, match="no login"):
        page_address("https://me:word@schedlog.example")
    assert page_address("https://example.com/schedlog/") == "https://example.com/schedlog"


def notice(key, event="never-fits"):
    return Notice(id=id_of(key), event=event, key=key, seq=1, time=EPOCH)


@pytest.mark.parametrize("count", [1, 40])
@pytest.mark.parametrize("repeats", [1, 300])
def test_cluster_text_stays_text_in_slacks_form(count, repeats):
    text = (
        "<!channel> <@U1> @here <https://evil.example|a> [b](c) www.evil.example *d* &lt; \u202e\n" * repeats
    )
    notices = [notice(f"ml/{text}")] * count
    message = Message("1", notices, {"never-fits": count}, summary=text, notes=[text])
    body = as_slack(message, SITE)
    *sections, context = body["blocks"]
    link, *plain = [*context["elements"], *(section["text"] for section in sections)]
    assert re.fullmatch(r"<https://schedlog\.example[\w/#=&;%.:-]*\|Open in schedlog>", link["text"])
    assert all(each["type"] == "plain_text" and len(each["text"]) <= 3000 for each in plain)
    shown = json.dumps([plain, body["text"].rpartition("\n")[0]], ensure_ascii=False)
    assert "&lt;!channel&gt;" in shown
    assert not re.search(r"[<>\u202e]|@\w|://|www\.|\]\(|&(?!lt;|gt;|amp;)", shown)
    assert len(body["text"]) <= 4000
    assert not any(body[flag] for flag in ("mrkdwn", "link_names", "unfurl_links", "unfurl_media"))


def test_a_backlog_is_bounded_and_hides_no_kind_of_event():
    outbox = Outbox(Saved(floor=0))
    for number in range(3 * MOST_LISTED):
        outbox.add(notice(f"ml/p{number}", "preempted"))
    outbox.add(notice("ml/huge"))
    digest = Outbox(outbox.saved()).seal()
    assert (digest.count, len(digest.notices)) == (3 * MOST_LISTED + 1, MOST_LISTED + 1)
    assert digest.id == outbox.seal().id
    lines = as_slack(digest, SITE)["blocks"][1]["text"]["text"].splitlines()
    assert (lines[0], lines[-1]) == ("• ml/huge can never fit", "and 2,991 more")
