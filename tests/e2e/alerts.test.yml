# For `promtool test rules`. The instance `bad` has each fault, and `good` has none.
rule_files:
  - ../../docs/alerts.yml
tests:
  - interval: 1m
    input_series:
      - { series: 'up{job="chamberlain", instance="bad"}', values: 0x30 }
      - { series: 'up{job="chamberlain", instance="good"}', values: 1x30 }
      - { series: 'chamberlain_ready{instance="bad"}', values: 0x30 }
      - { series: 'chamberlain_ready{instance="good"}', values: 1x30 }
      - { series: 'chamberlain_calls_total{instance="bad", outcome="ok"}', values: 0+90x30 }
      - { series: 'chamberlain_calls_total{instance="bad", outcome="failed"}', values: 0+10x30 }
      - { series: 'chamberlain_calls_total{instance="good", outcome="denied"}', values: 0+99x30 }
      - { series: 'chamberlain_calls_total{instance="good", outcome="failed"}', values: 0+1x30 }
      - { series: 'chamberlain_events_total{instance="bad", topic="run.failed"}', values: 0x25 1x5 }
      - { series: 'chamberlain_events_total{instance="good", topic="run.failed"}', values: 3x30 }
      - { series: 'chamberlain_hook_deliveries_total{instance="bad", outcome="failed"}', values: 0x25 1x5 }
      - { series: 'chamberlain_hook_deliveries_total{instance="good", outcome="ignored"}', values: 0+1x30 }
      - { series: 'chamberlain_wakeup_lag_seconds_bucket{instance="bad", le="15"}', values: 0x30 }
      - { series: 'chamberlain_wakeup_lag_seconds_bucket{instance="bad", le="60"}', values: 0+1x30 }
      - { series: 'chamberlain_wakeup_lag_seconds_bucket{instance="bad", le="+Inf"}', values: 0+1x30 }
      - { series: 'chamberlain_wakeup_lag_seconds_bucket{instance="good", le="15"}', values: 0+1x30 }
      - { series: 'chamberlain_wakeup_lag_seconds_bucket{instance="good", le="+Inf"}', values: 0+1x30 }
      - { series: 'chamberlain_limits_hit_total{instance="bad", limit="calls"}', values: _x25 1x5 }
      - { series: 'chamberlain_limits_hit_total{instance="good", limit="calls"}', values: 1x30 }
    promql_expr_test:
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 30m
        exp_samples:
          - { labels: '{alertname="ChamberlainDown", instance="bad"}', value: 1 }
          - { labels: '{alertname="ChamberlainNotReady", instance="bad"}', value: 1 }
          - { labels: '{alertname="ChamberlainCallsFailing", instance="bad"}', value: 1 }
          - { labels: '{alertname="ChamberlainRunFailed", instance="bad"}', value: 1 }
          - { labels: '{alertname="ChamberlainHookFailed", instance="bad"}', value: 1 }
          - { labels: '{alertname="ChamberlainWakeupsLate", instance="bad"}', value: 1 }
          - { labels: '{alertname="ChamberlainLimitHit", instance="bad"}', value: 1 }
