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

  - name: a partner that is down is named, however small its share
    interval: 15s
    input_series:
      - {series: 'pingate_partner_up{instance="g", rule="small.test", endpoint="small.test"}', values: 1x7 0x40}
      - {series: 'pingate_partner_up{instance="g", rule="big.test", endpoint="primary:443"}', values: 1x7 0x40}
      - {series: 'pingate_partner_up{instance="g", rule="big.test", endpoint="standby:443"}', values: 1x48}
      - {series: 'pingate_partner_requests_total{instance="g", rule="big.test", code="2xx"}', values: 0+100000x48}
      - {series: 'pingate_partner_requests_total{instance="g", rule="big.test", code="5xx"}', values: 0+10x48}
      - {series: 'pingate_partner_requests_total{instance="g", rule="small.test", code="5xx"}', values: 0x7 1x40}
      - {series: 'pingate_partner_requests_total{instance="g", rule="mute.test", code="none"}', values: 0+1x48}
      - {series: 'pingate_partner_requests_total{instance="g", rule="shaky.test", code="2xx"}', values: 0+9x48}
      - {series: 'pingate_partner_requests_total{instance="g", rule="shaky.test", code="5xx"}', values: 0+1x48}
    alert_rule_test:
      - {eval_time: 105s, alertname: PingatePartnerDown, exp_alerts: []}
      - eval_time: 165s
        alertname: PingatePartnerDown
        exp_alerts:
          - exp_labels: {instance: g, rule: small.test, severity: critical}
            exp_annotations:
              summary: "The partner small.test is down"
              description: "None of its endpoints works. The console's Partners view and `endpoint-down` in the log say why."
    promql_expr_test:
      - expr: sum by (alertname, rule, endpoint) (ALERTS{alertstate="firing"})
        eval_time: 6m
        exp_samples:
          - {labels: '{alertname="PingatePartnerDown", rule="small.test"}', value: 1}
          - {labels: '{alertname="PingatePartnerEndpointDown", rule="big.test", endpoint="primary:443"}', value: 1}
          - {labels: '{alertname="PingatePartnerFailing", rule="small.test"}', value: 1}
          - {labels: '{alertname="PingatePartnerFailing", rule="mute.test"}', value: 1}
          - {labels: '{alertname="PingatePartnerErrors", rule="shaky.test"}', value: 1}

  - name: a partner's first fault is noticed, and one from before the first scrape is not
    interval: 15s
    input_series:
      - {series: 'pingate_ready{instance="g"}', values: 1x80}
      - {series: 'pingate_partner_faults_total{instance="g", rule="a.test", fault="pin-mismatch"}', values: _x28 1x52}
      - {series: 'pingate_partner_faults_total{instance="g", rule="a.test", fault="request-denied"}', values: 0+1x80}
      - {series: 'pingate_partner_faults_total{instance="g", rule="b.test", fault="dns-error"}', values: 7x80}
    alert_rule_test:
      - {eval_time: 1m, alertname: PingatePartnerFaults, exp_alerts: []}
      - {eval_time: 15m, alertname: PingatePartnerFaults, exp_alerts: []}
    promql_expr_test:
      - expr: sum by (rule, fault) (ALERTS{alertname="PingatePartnerFaults"})
        eval_time: 8m
        exp_samples:
          - {labels: '{rule="a.test", fault="pin-mismatch"}', value: 1}

  - name: a short certificate that is being renewed raises nothing, and one that is not raises two alerts
    interval: 15s
    input_series:
      - {series: 'pingate_identity_expiry_timestamp_seconds{identity="fine"}', values: 86400x40}
      - {series: 'pingate_identity_renewal_timestamp_seconds{identity="fine"}', values: 57600x40}
      - {series: 'pingate_identity_renewal_failures{identity="fine"}', values: 0x40}
      - {series: 'pingate_identity_expiry_timestamp_seconds{identity="stuck"}', values: 28800x40}
      - {series: 'pingate_identity_renewal_timestamp_seconds{identity="stuck"}', values: 0x40}
      - {series: 'pingate_identity_renewal_failures{identity="stuck"}', values: 1+1x40}
      - {series: 'pingate_watched_file_up{kind="secret", name="psp/live"}', values: 0x40}
    promql_expr_test:
      - expr: sum by (alertname, identity, name) (ALERTS{alertstate="firing"})
        eval_time: 6m
        exp_samples:
          - {labels: '{alertname="PingateRenewalFailing", identity="stuck"}', value: 1}
          - {labels: '{alertname="PingateIdentityExpiring", identity="stuck"}', value: 1}
          - {labels: '{alertname="PingateFileUnusable", name="psp/live"}', value: 1}

  - name: keys that cannot be fetched raise an alert long before they are dropped
    interval: 15s
    input_series:
      - {series: 'pingate_cluster_keys_up{instance="cut-off"}', values: 0x40}
      - {series: 'pingate_cluster_keys_up{instance="fine"}', values: 1x40}
    promql_expr_test:
      - expr: sum by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 6m
        exp_samples:
          - {labels: '{alertname="PingateClusterKeysStale", instance="cut-off"}', value: 1}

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
