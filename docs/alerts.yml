# Prometheus alert rules for Chamberlain. They expect the scrape job to be named chamberlain.
groups:
  - name: chamberlain
    rules:
      - alert: ChamberlainDown
        expr: up{job="chamberlain"} == 0
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: Prometheus cannot read /metrics. Check the service, and that its token has not expired.

      - alert: ChamberlainNotReady
        expr: chamberlain_ready == 0
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: OpenCode or the database is failing. /health says which.

      # A timeout is left out, since a wait that runs out is no fault of the server.
      - alert: ChamberlainCallsFailing
        expr: |
          sum by (job, instance) (rate(chamberlain_calls_total{outcome=~"failed|unavailable"}[5m]))
            / sum by (job, instance) (rate(chamberlain_calls_total[5m])) > 0.05
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: Over 5% of calls fail. `chamberlain audit` lists them.

      - alert: ChamberlainRunFailed
        expr: increase(chamberlain_events_total{topic="run.failed"}[15m]) > 0
        labels:
          severity: warning
        annotations:
          summary: A scheduled run has failed. `chamberlain schedule list` shows which.

      - alert: ChamberlainHookFailed
        expr: increase(chamberlain_hook_deliveries_total{outcome=~"failed|interrupted"}[15m]) > 0
        labels:
          severity: warning
        annotations:
          summary: A hook's call has failed. `chamberlain hook deliveries` says why.

      # The wait outlasts the window, so that wake-ups missed during a restart do not fire it.
      - alert: ChamberlainWakeupsLate
        expr: histogram_quantile(0.9, rate(chamberlain_wakeup_lag_seconds_bucket[5m])) > 15
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: Schedules and goals begin over 15 s late. Check the machine's load and its disk.

      # A limit's counter appears at its first hit, which increase() alone would miss.
      - alert: ChamberlainLimitHit
        expr: |
          increase(chamberlain_limits_hit_total[15m]) > 0
            or (chamberlain_limits_hit_total unless chamberlain_limits_hit_total offset 15m)
        labels:
          severity: info
        annotations:
          summary: The limit {{ $labels.limit }} has stopped work.
