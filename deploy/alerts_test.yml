# For promtool test rules.
rule_files: [alerts.yml]
tests:
  - name: each alert stays quiet for a healthy fleet, and fires for a sick one
    interval: 1m
    input_series:
      - {series: 'up{job="sandq"}', values: 1x20 0x30}
      - {series: sandq_certificate_expiry_timestamp_seconds, values: 1816200x50} # Three weeks and half an hour.
      - {series: sandq_leader_present, values: 1x20 _x30}
      - {series: 'sandq_workers{state="up"}', values: 2x20 0x30}
      - {series: 'sandq_queue_age_seconds{lane="interactive"}', values: 0x20 9x30}
      - {series: 'sandq_queue_age_seconds{lane="batch"}', values: 600x50}
      - {series: sandq_run_code_shed_total, values: 0x20 0+1x30}
      - {series: 'sandq_executions_total{state="LOST"}', values: 0x20 0+1x30}
      - {series: 'sandq_call_seconds_count{code="OK"}', values: 0+1000x50}
      - {series: 'sandq_call_seconds_count{code="Unavailable"}', values: 0+1x20 20+50x30}
      - {series: sandq_seal_lag_seconds, values: 1x20 90x30}
      - {series: sandq_seals_stopped, values: 0x20 1x30}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 20m, exp_samples: []}
      - {expr: 'count(ALERTS{alertstate="firing"})', eval_time: 45m, exp_samples: [{labels: '{}', value: 10}]}
