# docs/operations.md says what to do about each. Every rule has a test in alerts.test.yml.
groups:
  - name: serving
    rules:
      - alert: PlazaNodeDown
        expr: up{job="plaza"} == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} does not answer."

      - alert: PlazaPostgresDown
        expr: plaza_breaker_open{server="postgres"} == 1
        for: 30s
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot reach Postgres, and sells nothing."

      - alert: PlazaServerDown
        expr: plaza_breaker_open{server!="postgres"} == 1
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot reach {{ $labels.server }}, and sells without it."

      - alert: PlazaRequestsFailing
        expr: >-
          sum(rate(plaza_http_request_seconds_count{route!~"/healthz|/readyz|/metrics", status=~"5.."}[2m]))
          / sum(rate(plaza_http_request_seconds_count{route!~"/healthz|/readyz|/metrics"}[2m])) > 0.05
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: Over 5% of requests get a 5xx.

  # Each worker reports on the whole site, so these take the worst and fire once.
  - name: workers
    rules:
      - alert: PlazaNoWorker
        expr: absent(plaza_log_head)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No worker reports, so read models stand still and no order expires.

      - alert: PlazaProjectionFailing
        expr: max by (projection) (plaza_projection_failing) == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "The projection {{ $labels.projection }} is failing. `plaza status` says why."

      # A lag in events means nothing without the site's pace. One above the last 2 minutes' events is 2 minutes old.
      - alert: PlazaProjectionBehind
        expr: >-
          max by (projection) (plaza_projection_lag)
          > scalar(max(plaza_log_head) - max(plaza_log_head offset 2m))
        for: 3m
        labels: {severity: warning}
        annotations:
          summary: "The projection {{ $labels.projection }} is over 2 minutes behind the log."

      - alert: PlazaReactorBehind
        expr: >-
          max by (reactor) (plaza_reactor_lag)
          > scalar(max(plaza_log_head) - max(plaza_log_head offset 2m))
        for: 3m
        labels: {severity: warning}
        annotations:
          summary: "The reactor {{ $labels.reactor }} is over 2 minutes behind the log."

      - alert: PlazaDeadLetters
        expr: max by (reactor) (plaza_dead_letters) > 0
        labels: {severity: warning}
        annotations:
          summary: "Work of the reactor {{ $labels.reactor }} is parked. See `plaza dead-letters list`."

      - alert: PlazaEffectsPaused
        expr: max(plaza_effects_paused) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Refunds, expiry and webhooks wait for `plaza effects resume`.

      - alert: PlazaRefundsOwed
        expr: max(plaza_refunds_owed) > 0
        labels: {severity: warning}
        annotations:
          summary: "Orders on which a failed refund has left money owing: {{ $value }}. See /admin/owed."

      - alert: PlazaBillDifferences
        expr: max(plaza_bill_differences) > 0
        labels: {severity: warning}
        annotations:
          summary: "Open differences between the providers' bills and the log: {{ $value }}. See /admin/bills."

      # After a restore or an outage, the workers need some time to fetch the bills of past days.
      - alert: PlazaBillsOverdue
        expr: max(plaza_bills_overdue) > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "Daily bills that are overdue: {{ $value }}. See /admin/bills."

  # A counter may first appear with the event that it counts, which `increase` cannot see. The second half of each
  # rule catches that. It also repeats an old alert after a gap in the scrapes, which is better than missing one.
  - name: incidents
    rules:
      - alert: PlazaInternalErrors
        expr: >-
          increase(plaza_refusals_total{code="internal"}[15m]) > 0
          or (plaza_refusals_total{code="internal"} > 0 unless plaza_refusals_total offset 15m)
        labels: {severity: warning}
        annotations:
          summary: A request has failed inside Plaza. Its line in the log has the cause.

      - alert: PlazaRefundFailed
        expr: >-
          increase(plaza_refunds_failed_total[15m]) > 0
          or (plaza_refunds_failed_total > 0 unless plaza_refunds_failed_total offset 15m)
        labels: {severity: critical}
        annotations:
          summary: A refund has failed, and the buyer is still owed.

      - alert: PlazaUnknownPayment
        expr: >-
          increase(plaza_payments_unknown_total[15m]) > 0
          or (plaza_payments_unknown_total > 0 unless plaza_payments_unknown_total offset 15m)
        labels: {severity: critical}
        annotations:
          summary: The provider has money for a payment that the log lacks. Refund it there.

      - alert: PlazaSplitFailed
        expr: >-
          increase(plaza_splits_failed_total[15m]) > 0
          or (plaza_splits_failed_total > 0 unless plaza_splits_failed_total offset 15m)
        labels: {severity: warning}
        annotations:
          summary: A split of a commission has failed. GET /v1/admin/splits/failed says why.

      - alert: PlazaDrift
        expr: >-
          increase(plaza_drift_total[15m]) > 0
          or (plaza_drift_total > 0 unless plaza_drift_total offset 15m)
        labels: {severity: warning}
        annotations:
          summary: A leaderboard differed from the log.

      - alert: PlazaClicksDropped
        expr: >-
          increase(plaza_clicks_dropped_total[15m]) > 0
          or (plaza_clicks_dropped_total > 0 unless plaza_clicks_dropped_total offset 15m)
        labels: {severity: warning}
        annotations:
          summary: Clicks on short links were lost.

      - alert: PlazaSmsCapReached
        expr: >-
          increase(plaza_sms_total{result="capped"}[15m]) > 0
          or (plaza_sms_total{result="capped"} > 0 unless plaza_sms_total offset 15m)
        labels: {severity: critical}
        annotations:
          summary: A sign-in code was not sent, because today's PLAZA_SMS_DAILY_CAP is used up or nearly so.

      - alert: PlazaWebhookFailed
        expr: >-
          increase(plaza_webhook_attempts_total{status="failed"}[15m]) > 0
          or (plaza_webhook_attempts_total{status="failed"} > 0 unless plaza_webhook_attempts_total offset 15m)
        labels: {severity: warning}
        annotations:
          summary: A webhook delivery has used up its attempts.

      - alert: PlazaGuideModelFailing
        expr: >-
          increase(plaza_guide_turns_total{ending="model_failed"}[15m]) > 0
          or (plaza_guide_turns_total{ending="model_failed"} > 0 unless plaza_guide_turns_total offset 15m)
        labels: {severity: warning}
        annotations:
          summary: The guide's model has failed, and it answered from retrieval alone.
