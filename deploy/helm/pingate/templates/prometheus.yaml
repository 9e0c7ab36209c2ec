{{- if .Values.prometheus.podMonitor }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ .Release.Name }}
  labels: {{ toJson .Values.prometheus.labels }}
spec:
  selector:
    matchLabels: {{ include "pingate.selector" . }}
  podMetricsEndpoints:
    - port: admin
      interval: 15s
      authorization:
        credentials: {name: {{ quote .Values.console.secret }}, key: token}
      # The alert rules know the gateway by this job.
      relabelings:
        - {action: replace, targetLabel: job, replacement: pingate}
{{- end }}
{{- if .Values.prometheus.rules }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ .Release.Name }}
  labels: {{ toJson .Values.prometheus.labels }}
spec:
  {{- .Files.Get "files/alerts.yaml" | nindent 2 }}
{{- end }}
{{- if .Values.prometheus.dashboard }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}-dashboard
  labels: {grafana_dashboard: "1"}
data:
  pingate.json: {{ .Files.Get "files/dashboard.json" | toJson }}
{{- end }}
