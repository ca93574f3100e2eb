# promtool test rules alerts.test.yml
rule_files: [alerts.yml]
evaluation_interval: 30s

tests:
  - name: a node that is down fires, and a restart does not
    interval: 1m
    input_series:
      - series: up{job="plaza", instance="a"}
        values: 1 0 1 1 0+0x5
      - series: up{job="other", instance="b"}
        values: 0+0x9
    alert_rule_test:
      - {alertname: PlazaNodeDown, eval_time: 1m30s, exp_alerts: []}
      - alertname: PlazaNodeDown
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: critical, job: plaza, instance: a}
            exp_annotations:
              summary: a does not answer.

  - name: losing Postgres is critical, and losing Redis a warning
    interval: 1m
    input_series:
      - series: plaza_breaker_open{instance="a", server="postgres"}
        values: 0 1+0x5
      - series: plaza_breaker_open{instance="a", server="redis"}
        values: 0 1+0x5
      - series: plaza_breaker_open{instance="a", server="nats"}
        values: 0+0x6
    alert_rule_test:
      - {alertname: PlazaPostgresDown, eval_time: 1m, exp_alerts: []}
      - {alertname: PlazaServerDown, eval_time: 2m, exp_alerts: []}
      - alertname: PlazaPostgresDown
        eval_time: 4m
        exp_alerts:
          - exp_labels: {severity: critical, instance: a, server: postgres}
            exp_annotations:
              summary: a cannot reach Postgres, and sells nothing.
      - alertname: PlazaServerDown
        eval_time: 4m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, server: redis}
            exp_annotations:
              summary: a cannot reach redis, and sells without it.

  - name: failures count by their share, without refusals and probes
    interval: 1m
    input_series:
      - series: plaza_http_request_seconds_count{route="/v1/vouchers/{id}/orders", status="409"}
        values: 0+100x20
      - series: plaza_http_request_seconds_count{route="/v1/vouchers/{id}/orders", status="503"}
        values: 0+4x9 46+10x10
      - series: plaza_http_request_seconds_count{route="/readyz", status="503"}
        values: 0+100x20
      - series: plaza_http_request_seconds_count{route="/healthz", status="200"}
        values: 0+1000x20
    alert_rule_test:
      - {alertname: PlazaRequestsFailing, eval_time: 9m, exp_alerts: []}
      - {alertname: PlazaRequestsFailing, eval_time: 11m, exp_alerts: []}
      - alertname: PlazaRequestsFailing
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: Over 5% of requests get a 5xx.

  - name: one worker is enough, and none is not
    interval: 1m
    input_series:
      - series: plaza_log_head{instance="a"}
        values: 7 stale
      - series: plaza_log_head{instance="b"}
        values: 7+0x5 stale
    alert_rule_test:
      - {alertname: PlazaNoWorker, eval_time: 5m, exp_alerts: []}
      - alertname: PlazaNoWorker
        eval_time: 9m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: No worker reports, so read models stand still and no order expires.

  - name: a failing projection fires once, however many workers see it
    interval: 1m
    input_series:
      - series: plaza_projection_failing{instance="a", projection="orders"}
        values: 0 1+0x5
      - series: plaza_projection_failing{instance="b", projection="orders"}
        values: 0 1+0x5
      - series: plaza_projection_failing{instance="a", projection="places"}
        values: 0+0x6
    alert_rule_test:
      - {alertname: PlazaProjectionFailing, eval_time: 2m, exp_alerts: []}
      - alertname: PlazaProjectionFailing
        eval_time: 4m
        exp_alerts:
          - exp_labels: {severity: critical, projection: orders}
            exp_annotations:
              summary: The projection orders is failing. `plaza status` says why.

  - name: in a rush, a lag that grows fires, and a large one of a few seconds does not
    interval: 1m
    input_series:
      - series: plaza_log_head
        values: 0+600000x10
      - series: plaza_projection_lag{projection="orders"}
        values: 0+300000x10
      - series: plaza_projection_lag{projection="places"}
        values: 50000+0x10
      - series: plaza_reactor_lag{reactor="refunds"}
        values: 0+300000x10
      - series: plaza_reactor_lag{reactor="expiry"}
        values: 50000+0x10
    alert_rule_test:
      - {alertname: PlazaProjectionBehind, eval_time: 7m, exp_alerts: []}
      - {alertname: PlazaReactorBehind, eval_time: 7m, exp_alerts: []}
      - alertname: PlazaProjectionBehind
        eval_time: 9m
        exp_alerts:
          - exp_labels: {severity: warning, projection: orders}
            exp_annotations:
              summary: The projection orders is over 2 minutes behind the log.
      - alertname: PlazaReactorBehind
        eval_time: 9m
        exp_alerts:
          - exp_labels: {severity: warning, reactor: refunds}
            exp_annotations:
              summary: The reactor refunds is over 2 minutes behind the log.

  - name: on a quiet site, one event that is stuck fires
    interval: 1m
    input_series:
      - series: plaza_log_head
        values: 7+0x10
      - series: plaza_projection_lag{projection="orders"}
        values: 1+0x10
      - series: plaza_projection_lag{projection="places"}
        values: 0+0x10
    alert_rule_test:
      - alertname: PlazaProjectionBehind
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning, projection: orders}
            exp_annotations:
              summary: The projection orders is over 2 minutes behind the log.

  - name: dead letters fire until they are gone
    interval: 1m
    input_series:
      - series: plaza_dead_letters{reactor="refunds"}
        values: 0 2 0
    alert_rule_test:
      - alertname: PlazaDeadLetters
        eval_time: 1m
        exp_alerts:
          - exp_labels: {severity: warning, reactor: refunds}
            exp_annotations:
              summary: Work of the reactor refunds is parked. See `plaza dead-letters list`.
      - {alertname: PlazaDeadLetters, eval_time: 2m, exp_alerts: []}

  - name: a pause of outside effects fires when it lasts
    interval: 1m
    input_series:
      - series: plaza_effects_paused
        values: 0+0x6 1+0x7
    alert_rule_test:
      - {alertname: PlazaEffectsPaused, eval_time: 11m, exp_alerts: []}
      - alertname: PlazaEffectsPaused
        eval_time: 13m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: Refunds, expiry and webhooks wait for `plaza effects resume`.

  - name: money that is owed fires once for all workers, and until it is returned
    interval: 1m
    input_series:
      - series: plaza_refunds_owed{instance="a"}
        values: 0 2+0x60 0
      - series: plaza_refunds_owed{instance="b"}
        values: 0 2+0x60 0
    alert_rule_test:
      - {alertname: PlazaRefundsOwed, eval_time: 0m, exp_alerts: []}
      - alertname: PlazaRefundsOwed
        eval_time: 60m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: "Orders on which a failed refund has left money owing: 2. See /admin/owed."
      - {alertname: PlazaRefundsOwed, eval_time: 62m, exp_alerts: []}

  - name: differences in bills fire once for all workers, and until they are resolved
    interval: 1m
    input_series:
      - series: plaza_bill_differences{instance="a"}
        values: 0 3+0x60 0
      - series: plaza_bill_differences{instance="b"}
        values: 0 3+0x60 0
    alert_rule_test:
      - {alertname: PlazaBillDifferences, eval_time: 0m, exp_alerts: []}
      - alertname: PlazaBillDifferences
        eval_time: 60m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: "Open differences between the providers' bills and the log: 3. See /admin/bills."
      - {alertname: PlazaBillDifferences, eval_time: 62m, exp_alerts: []}

  - name: a bill that stays overdue fires, and one that the next try fetches does not
    interval: 1m
    input_series:
      - series: plaza_bills_overdue
        values: 1+0x15 0+0x13 2+0x70 0
    alert_rule_test:
      - {alertname: PlazaBillsOverdue, eval_time: 15m, exp_alerts: []}
      - {alertname: PlazaBillsOverdue, eval_time: 89m, exp_alerts: []}
      - alertname: PlazaBillsOverdue
        eval_time: 91m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: "Daily bills that are overdue: 2. See /admin/bills."
      - {alertname: PlazaBillsOverdue, eval_time: 101m, exp_alerts: []}

  - name: a counter fires at its first event and at a later one, and rests in between
    interval: 1m
    input_series:
      - series: plaza_refusals_total{code="internal"}
        values: _ 1+0x18 2+0x20
      - series: plaza_refusals_total{code="sold_out"}
        values: 0+1x40
      - series: plaza_refunds_failed_total
        values: 0 1+0x18 2+0x20
      - series: plaza_payments_unknown_total
        values: _ 1+0x18 2+0x20
      - series: plaza_splits_failed_total
        values: _ 1+0x18 2+0x20
      - series: plaza_drift_total
        values: 0 1+0x18 2+0x20
      - series: plaza_clicks_dropped_total
        values: 0 1+0x18 2+0x20
      - series: plaza_sms_total{result="capped"}
        values: _ 1+0x18 2+0x20
      - series: plaza_sms_total{result="allowed"}
        values: 0+1x40
      - series: plaza_webhook_attempts_total{status="failed"}
        values: _ 1+0x18 2+0x20
      - series: plaza_webhook_attempts_total{status="pending"}
        values: 0+1x40
      - series: plaza_guide_turns_total{ending="model_failed"}
        values: _ 1+0x18 2+0x20
      - series: plaza_guide_turns_total{ending="no_model"}
        values: 0+1x40
    alert_rule_test:
      - {alertname: PlazaInternalErrors, eval_time: 0m, exp_alerts: []}
      - alertname: PlazaInternalErrors
        eval_time: 1m
        exp_alerts:
          - exp_labels: {severity: warning, code: internal}
            exp_annotations:
              summary: A request has failed inside Plaza. Its line in the log has the cause.
      - {alertname: PlazaInternalErrors, eval_time: 18m, exp_alerts: []}
      - alertname: PlazaInternalErrors
        eval_time: 21m
        exp_alerts:
          - exp_labels: {severity: warning, code: internal}
            exp_annotations:
              summary: A request has failed inside Plaza. Its line in the log has the cause.
      - {alertname: PlazaRefundFailed, eval_time: 0m, exp_alerts: []}
      - alertname: PlazaRefundFailed
        eval_time: 1m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: A refund has failed, and the buyer is still owed.
      - {alertname: PlazaRefundFailed, eval_time: 18m, exp_alerts: []}
      - alertname: PlazaRefundFailed
        eval_time: 21m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: A refund has failed, and the buyer is still owed.
      - {alertname: PlazaUnknownPayment, eval_time: 0m, exp_alerts: []}
      - alertname: PlazaUnknownPayment
        eval_time: 1m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: The provider has money for a payment that the log lacks. Refund it there.
      - {alertname: PlazaUnknownPayment, eval_time: 18m, exp_alerts: []}
      - alertname: PlazaUnknownPayment
        eval_time: 21m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: The provider has money for a payment that the log lacks. Refund it there.
      - {alertname: PlazaSplitFailed, eval_time: 0m, exp_alerts: []}
      - alertname: PlazaSplitFailed
        eval_time: 1m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: A split of a commission has failed. GET /v1/admin/splits/failed says why.
      - {alertname: PlazaSplitFailed, eval_time: 18m, exp_alerts: []}
      - alertname: PlazaSplitFailed
        eval_time: 21m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: A split of a commission has failed. GET /v1/admin/splits/failed says why.
      - {alertname: PlazaDrift, eval_time: 0m, exp_alerts: []}
      - alertname: PlazaDrift
        eval_time: 1m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: A leaderboard differed from the log.
      - {alertname: PlazaDrift, eval_time: 18m, exp_alerts: []}
      - alertname: PlazaDrift
        eval_time: 21m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: A leaderboard differed from the log.
      - {alertname: PlazaClicksDropped, eval_time: 0m, exp_alerts: []}
      - alertname: PlazaClicksDropped
        eval_time: 1m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: Clicks on short links were lost.
      - {alertname: PlazaClicksDropped, eval_time: 18m, exp_alerts: []}
      - alertname: PlazaClicksDropped
        eval_time: 21m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: Clicks on short links were lost.
      - {alertname: PlazaSmsCapReached, eval_time: 0m, exp_alerts: []}
      - alertname: PlazaSmsCapReached
        eval_time: 1m
        exp_alerts:
          - exp_labels: {severity: critical, result: capped}
            exp_annotations:
              summary: A sign-in code was not sent, because today's PLAZA_SMS_DAILY_CAP is used up or nearly so.
      - {alertname: PlazaSmsCapReached, eval_time: 18m, exp_alerts: []}
      - alertname: PlazaSmsCapReached
        eval_time: 21m
        exp_alerts:
          - exp_labels: {severity: critical, result: capped}
            exp_annotations:
              summary: A sign-in code was not sent, because today's PLAZA_SMS_DAILY_CAP is used up or nearly so.
      - {alertname: PlazaWebhookFailed, eval_time: 0m, exp_alerts: []}
      - alertname: PlazaWebhookFailed
        eval_time: 1m
        exp_alerts:
          - exp_labels: {severity: warning, status: failed}
            exp_annotations:
              summary: A webhook delivery has used up its attempts.
      - {alertname: PlazaWebhookFailed, eval_time: 18m, exp_alerts: []}
      - alertname: PlazaWebhookFailed
        eval_time: 21m
        exp_alerts:
          - exp_labels: {severity: warning, status: failed}
            exp_annotations:
              summary: A webhook delivery has used up its attempts.
      - {alertname: PlazaGuideModelFailing, eval_time: 0m, exp_alerts: []}
      - alertname: PlazaGuideModelFailing
        eval_time: 1m
        exp_alerts:
          - exp_labels: {severity: warning, ending: model_failed}
            exp_annotations:
              summary: The guide's model has failed, and it answered from retrieval alone.
      - {alertname: PlazaGuideModelFailing, eval_time: 18m, exp_alerts: []}
      - alertname: PlazaGuideModelFailing
        eval_time: 21m
        exp_alerts:
          - exp_labels: {severity: warning, ending: model_failed}
            exp_annotations:
              summary: The guide's model has failed, and it answered from retrieval alone.
