# Prometheus rules for the metrics of `schedlog serve`, `bridge` and `notify`. See docs/operate/operating.md.
groups:
  - name: schedlog
    rules:
      - alert: SchedlogRecorderDown
        # A bridge writes a heartbeat each minute, however quiet its cluster is.
        expr: max by (cluster) (schedlog_log_age_seconds) > 150 and on (cluster) schedlog_log_bridged == 1
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: Nothing has been recorded for {{ $labels.cluster }} in {{ $value | humanizeDuration }}.
          description: Read the bridge's logs. Events are lost once the API server has dropped them, within minutes.
      - alert: SchedlogUnobserved
        expr: absent(schedlog_scrape_complete == 1)
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: No schedlog server gives all its metrics, so the other alerts cannot fire.
          description: The server is down, or it cannot reach NATS.
      - alert: SchedlogNatsAway
        expr: schedlog_nats_connected == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: The server {{ $labels.instance }} has no connection to NATS.
          description: Nothing is answered, and if NATS is down nothing is recorded. Look at NATS, its disk and its login.
      - alert: SchedlogRequestsFailing
        # By route, so that the page's many small requests do not hide one that always fails.
        expr: |
          sum by (route) (rate(schedlog_http_requests_total{route!~"/healthz|/readyz", status=~"5.."}[5m]))
            / sum by (route) (rate(schedlog_http_requests_total[5m])) > 0.1
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "{{ $value | humanizePercentage }} of the requests for {{ $labels.route }} fail."
          description: The answers name the cause of a 503, and the server's log that of a 500.
      - alert: SchedlogGapOpen
        expr: max by (cluster) (schedlog_log_open_gaps) > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $value }} watches of {{ $labels.cluster }} are not being recorded."
          description: "`schedlog status` names the kinds and the cause, such as a missing permission."
      - alert: SchedlogLogAhead
        expr: max by (cluster) (schedlog_log_ahead_seconds) > 60
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: The log of {{ $labels.cluster }} is {{ $value | humanizeDuration }} ahead of the clock.
          description: Every new record bears a wrong time. See "Rescuing a log that is ahead" in docs/operate/operating.md.
      - alert: SchedlogClockWrong
        expr: abs(schedlog_bridge_clock_offset_seconds) > 60
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: The clock of the bridge {{ $labels.instance }} differs from the API server's.
          description: The bridge's log says which of the two it goes by. Set the other.
      - alert: SchedlogArchiveDamaged
        expr: max by (cluster) (schedlog_log_lost_objects) > 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: The archive of {{ $labels.cluster }} has lost {{ $value }} objects.
          description: "`schedlog status` names the records. Import a backup that holds them."
      - alert: SchedlogBridgeLag
        expr: schedlog_bridge_lag_seconds > 20
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: The bridge {{ $labels.instance }} holds events that NATS has not stored.
          description: NATS is slow, away or full.
      - alert: SchedlogProjectorLag
        expr: min by (cluster, lane) (schedlog_projector_lag_seconds) > 120
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: The {{ $labels.lane }} feed of {{ $labels.cluster }} is {{ $value | humanizeDuration }} behind.
          description: Subscribers see old state. The projector is down or rebuilding, or a custom projection has failed.
      - alert: SchedlogStorageFilling
        expr: schedlog_storage_used_bytes / schedlog_storage_limit_bytes > 0.8
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: NATS has used {{ $value | humanizePercentage }} of its storage.
          description: Recording stops when it is full. Check that archiving runs, then add disk or set --keep.
      - alert: SchedlogNotificationsFailing
        expr: |
          schedlog_notify_pending > 0
            unless ignoring (result) increase(schedlog_notify_posts_total{result="delivered"}[5m]) > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "{{ $value }} notices wait for the webhook {{ $labels.webhook }}, which takes none."
          description: The notifier's log has the cause. It keeps them, and tries again.
      - alert: SchedlogNotificationsDropped
        expr: increase(schedlog_notify_dropped_total[1h]) > 0
        labels: { severity: warning }
        annotations:
          summary: The webhook {{ $labels.webhook }} has refused notices, and they were given up.
          description: Its URL may have been revoked. The notifier's log has the status and what was lost.
