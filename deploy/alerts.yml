# Prometheus alert rules. docs/monitoring.md explains the metrics.
groups:
  - name: sandq
    rules:
      - alert: SandqServerIsDown
        expr: up{job="sandq"} == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} does not answer. Look at its log."

      - alert: SandqCertificateExpires
        expr: min(sandq_certificate_expiry_timestamp_seconds) - time() < 21 * 86400
        labels: {severity: warning}
        annotations:
          summary: A gateway's certificate has under three weeks left. Renew those of Postgres and NATS with it.

      - alert: SandqHasNoLeader
        expr: max(sandq_leader_present) == 0 or absent(sandq_leader_present)
        for: 1m
        labels: {severity: page}
        annotations:
          summary: No scheduler leads, or none can read Postgres. Jobs are not being started or recorded.

      - alert: SandqHasNoWorkers
        expr: max(sandq_workers{state="up"}) == 0
        for: 2m
        labels: {severity: page}
        annotations:
          summary: No worker is up. Look at the workers' logs, and at NATS.

      - alert: SandqNeedsMoreWorkers
        expr: max(sandq_queue_age_seconds{lane="interactive"}) > 5 or max(sandq_queue_age_seconds{lane="batch"}) > 3600
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Jobs wait long for a worker. If the fleet has room to spare, they ask for what it lacks or meet a tenant's quota.

      - alert: SandqShedsTrainerRequests
        expr: sum(increase(sandq_run_code_shed_total[5m])) > 0
        labels: {severity: warning}
        annotations:
          summary: /run_code answered 504. A trainer may score those programs as wrong. Add workers, or lower its concurrency.

      - alert: SandqLosesJobs
        expr: sum(increase(sandq_executions_total{state="LOST"}[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: Executions ended LOST, because their workers died under them.

      - alert: SandqCallsFail
        expr: sum(rate(sandq_call_seconds_count{code=~"Internal|Unavailable|DataLoss"}[5m])) > 0.01 * sum(rate(sandq_call_seconds_count[5m]))
        for: 5m
        labels: {severity: page}
        annotations:
          summary: Over 1% of calls fail by sandq's fault. Look at the gateways' logs, and at Postgres.

      - alert: SandqSealingLags
        expr: max(sandq_seal_lag_seconds) > 60
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: Audit entries have gone unsealed for over a minute.

      - alert: SandqAuditTrailIsDamaged
        expr: max(sandq_seals_stopped) > 0
        labels: {severity: page}
        annotations:
          summary: Sealing has stopped, because the database was altered or restored. Run sandq audit status.
