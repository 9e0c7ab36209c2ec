{{- if contains "PRIVATE KEY" .Values.ca.bundle }}
{{- fail "ca.bundle holds a private key; give it certificates only" }}
{{- end }}
{{- if .Values.ca.bundle }}
{{- range .Values.callerNamespaces }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $.Release.Name }}-ca
  namespace: {{ quote . }}
data:
  ca.pem: {{ toJson $.Values.ca.bundle }}
{{- end }}
{{- end }}
