"""The notifier's Prometheus metrics. `webhook` is a webhook's name, never its URL."""

from prometheus_client import Counter, Gauge

ACTIVE = Gauge("schedlog_notify_active", "1 on the notifier that posts, 0 on a standby.")
LAG = Gauge("schedlog_notify_lag_records", "Records that it has yet to read.")
NOTICES = Counter("schedlog_notify_notices", "Facts that were due.", ["webhook", "event"])
POSTS = Counter("schedlog_notify_posts", "Attempts: delivered, failed or refused.", ["webhook", "result"])
DROPPED = Counter("schedlog_notify_dropped", "Notices given up, as the webhook refused them.", ["webhook"])
PENDING = Gauge("schedlog_notify_pending", "Notices that are not delivered yet.", ["webhook"])
