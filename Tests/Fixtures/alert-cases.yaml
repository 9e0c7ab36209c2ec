# For `promtool test rules`.
rule_files: [../../deploy/monitoring/alerts.yaml]
evaluation_interval: 15s
tests:
  - name: one pin mismatch pages within a minute, and a denial does not
    interval: 15s
    input_series:
      - series: pingate_violations_total{instance="g", kind="pin-mismatch", action="blocked"}
        values: 0x7 1x40
      - series: pingate_violations_total{instance="g", kind="denied", action="blocked"}
        values: 0+1x48
    alert_rule_test:
      - {eval_time: 105s, alertname: PingateOriginRefused, exp_alerts: []}
      - eval_time: 135s
        alertname: PingateOriginRefused
        exp_alerts:
          - exp_labels: {instance: g, kind: pin-mismatch, severity: critical}
            exp_annotations:
              summary: "Calls to a partner are blocked: pin-mismatch"
              description: "`pingate violations --summary --since 15m --kind pin-mismatch` names the hosts and the callers."
      - {eval_time: 10m, alertname: PingateOriginRefused, exp_alerts: []}

  - name: an identity's end is a warning, and in its last week critical
    interval: 15s
    input_series:
      - {series: 'pingate_identity_expiry_timestamp_seconds{identity="far"}', values: 9000000x4}
      - {series: 'pingate_identity_expiry_timestamp_seconds{identity="near"}', values: 2000000x4}
      - {series: 'pingate_identity_expiry_timestamp_seconds{identity="due"}', values: 90000x4}
    promql_expr_test:
      - expr: sum by (identity, severity) (ALERTS{alertname="PingateIdentityExpiring"})
        eval_time: 1m
        exp_samples:
          - {labels: '{identity="near", severity="warning"}', value: 1}
          - {labels: '{identity="due", severity="critical"}', value: 1}
