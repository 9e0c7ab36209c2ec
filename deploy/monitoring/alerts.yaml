# Prometheus alert rules for pingate. Name this file under `rule_files`, and call the scrape job `pingate`.
groups:
  - name: pingate
    interval: 15s
    rules:
      - alert: PingateOriginRefused
        expr: >-
          sum by (instance, kind) (increase(pingate_violations_total{action="blocked",
          kind!~"denied|cleartext|caller-unknown|host-fronting|private-address"}[5m])) > 0
        labels: {severity: critical}
        annotations:
          summary: "Calls to a partner are blocked: {{ $labels.kind }}"
          description: "`pingate violations --summary --since 15m --kind {{ $labels.kind }}` names the hosts and the callers."

      - alert: PingatePartnerDown
        expr: max by (instance, rule) (pingate_partner_up) == 0
        for: 30s
        labels: {severity: critical}
        annotations:
          summary: "The partner {{ $labels.rule }} is down"
          description: "None of its endpoints works. The console's Partners view and `endpoint-down` in the log say why."

      - alert: PingatePartnerEndpointDown
        expr: pingate_partner_up == 0 and on (instance, rule) max by (instance, rule) (pingate_partner_up) == 1
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "The endpoint {{ $labels.endpoint }} of the partner {{ $labels.rule }} is down"
          description: "Another endpoint serves its traffic. `endpoint-down` in the log says why."

      # A partner can accept connections and still fail every request, or answer none before its callers give up.
      - alert: PingatePartnerFailing
        expr: >-
          sum by (instance, rule) (rate(pingate_partner_requests_total{code=~"5xx|none"}[5m]))
          / sum by (instance, rule) (rate(pingate_partner_requests_total[5m])) > 0.5
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "Most calls to the partner {{ $labels.rule }} fail"
          description: "The console's Partners view has its faults; if there are none, the partner sends 5xx or is too slow."

      - alert: PingatePartnerErrors
        expr: >-
          sum by (instance, rule) (rate(pingate_partner_requests_total{code=~"5xx|none"}[5m]))
          / sum by (instance, rule) (rate(pingate_partner_requests_total[5m])) > 0.05 <= 0.5
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Over 5% of calls to the partner {{ $labels.rule }} fail"
          description: "The console's Partners view has its faults; if there are none, the partner sends 5xx or is too slow."

      # A fault's series begins with its first occurrence, which `increase` cannot see. The second half finds that one.
      - alert: PingatePartnerFaults
        expr: >-
          sum by (instance, rule, fault) (
          increase(pingate_partner_faults_total{fault!~"denied|request-denied|cleartext|caller-unknown|host-fronting"}[5m]) > 0
          or (pingate_partner_faults_total{fault!~"denied|request-denied|cleartext|caller-unknown|host-fronting"}
          unless pingate_partner_faults_total offset 5m) and on (instance) pingate_ready offset 5m)
        labels: {severity: info}
        annotations:
          summary: "Calls to the partner {{ $labels.rule }} end in {{ $labels.fault }}"
          description: "`pingate violations --since 15m` has a violation's cause, and `fault` in the log that of a fault."

      - alert: PingateCallerRefused
        expr: >-
          sum by (instance, kind) (increase(pingate_violations_total{action="blocked",
          kind=~"denied|cleartext|caller-unknown|host-fronting|private-address"}[5m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "A caller asks for what the rules forbid: {{ $labels.kind }}"
          description: "`pingate violations --summary --since 15m --kind {{ $labels.kind }}` names the hosts and the callers."

      - alert: PingateViolationReported
        expr: sum by (instance, kind) (increase(pingate_violations_total{action="reported"}[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "A violation was reported and not blocked: {{ $labels.kind }}"
          description: "`pingate violations --summary --since 1h --action reported` names the hosts."

      - alert: PingateDown
        expr: up{job="pingate"} == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "The gateway cannot be scraped"
          description: "Check that it runs, and that the scrape has the console's token."

      - alert: PingateNotReady
        expr: pingate_ready == 0
        for: 45s
        labels: {severity: critical}
        annotations:
          summary: "The gateway is not ready"
          description: "/readyz and the gateway's log say why."

      - alert: PingateIdentityUnusable
        expr: pingate_identity_usable == 0
        for: 45s
        labels: {severity: critical}
        annotations:
          summary: "The identity {{ $labels.identity }} is missing, locked or expired"
          description: "See `pingate identity list` and `pingate keychain status`."

      - alert: PingateReloadFailed
        expr: pingate_config_last_reload_successful == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The files on disk are not the rules in force"
          description: "The console and the log say why. Until `pingate check` passes, a restart may fail."

      - alert: PingateServerErrors
        expr: >-
          sum by (instance) (rate(pingate_requests_total{code="5xx"}[5m]))
          / sum by (instance) (rate(pingate_requests_total[5m])) > 0.05
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Over 5% of requests end in a 5xx status"
          description: "Look for `fault` in the gateway's log; if there is none, the origins send them."

      - alert: PingateJournalFailing
        expr: pingate_violations_waiting > 0 or increase(pingate_violations_lost_total[15m]) > 0
        for: 45s
        labels: {severity: critical}
        annotations:
          summary: "Violations are not being stored"
          description: "Look for `journal-failed` in the gateway's log, which still has each record."

      - alert: PingateSinkFailing
        expr: pingate_sink_up == 0 or increase(pingate_sink_dropped_total[30m]) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Records do not reach the {{ $labels.sink }} sink"
          description: "Look for `sink-failed` and `sink-dropped` in the gateway's log."

      - alert: PingateRenewalFailing
        expr: pingate_identity_renewal_failures > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The identity {{ $labels.identity }} is not being renewed"
          description: "`pingate identity show {{ $labels.identity }}` says why, and `pingate identity renew` tries again at once."

      - alert: PingateFileUnusable
        expr: pingate_watched_file_up == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The {{ $labels.kind }} {{ $labels.name }} does not follow its file"
          description: "The last good version is still in use. Look for `file-failed` in the gateway's log."

      - alert: PingateClusterKeysStale
        expr: pingate_cluster_keys_up == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The keys for service accounts' tokens cannot be fetched"
          description: "The last ones serve until `kubernetes.max_key_age`. Look for `cluster-keys-failed` in the gateway's log."

      # An identity that is kept fresh may rightly be short-lived, so it counts only once it is overdue.
      - alert: PingateIdentityExpiring
        expr: >-
          pingate_identity_expiry_timestamp_seconds - time() < 30 * 86400
          unless pingate_identity_renewal_timestamp_seconds > time() - 300
        labels: {severity: '{{ if lt $value 604800.0 }}critical{{ else }}warning{{ end }}'}
        annotations:
          summary: "The identity {{ $labels.identity }} expires within 30 days"
          description: "`pingate identity import` under the same name replaces it without a restart."

      - alert: PingateCAExpiring
        expr: pingate_ca_expiry_timestamp_seconds - time() < 60 * 86400
        labels: {severity: '{{ if lt $value 1209600.0 }}critical{{ else }}warning{{ end }}'}
        annotations:
          summary: "The CA that callers trust expires within 60 days"
          description: "Every caller needs its successor before then."

      - alert: PingatePinsExpiring
        expr: pingate_pins_expiry_timestamp_seconds - time() < 30 * 86400
        labels: {severity: warning}
        annotations:
          summary: "The pins of {{ $labels.pattern }} stop blocking within 30 days"
          description: "Confirm them with the host's operator, and set a later `expires`."

      - alert: PingatePinnedCertificateExpiring
        expr: pingate_pinned_certificate_expiry_timestamp_seconds - time() < 30 * 86400
        labels: {severity: warning}
        annotations:
          summary: "A certificate pinned for {{ $labels.pattern }} expires within 30 days"
          description: "Ask the host's operator for the key that replaces {{ $labels.pin }}, and pin it now."
