{{- if .Values.networkPolicy.enabled -}}
# Who may reach the gateway at all. Its `callers` then decide who may use it.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ .Release.Name }}
spec:
  podSelector:
    matchLabels: {{ include "pingate.selector" . }}
  policyTypes: [Ingress{{ if .Values.networkPolicy.egress }}, Egress{{ end }}]
  ingress:
    - from:
        - namespaceSelector:
            matchLabels: {egress: {{ quote .Release.Name }}}
        {{- range .Values.callerNamespaces }}
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: {{ quote . }}}
        {{- end }}
      ports: {{ include "pingate.callerPorts" . }}
    - from:
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: {{ quote .Values.networkPolicy.monitoringNamespace }}}
      ports: [{port: 9128}]
  {{- with .Values.networkPolicy.egress }}
  egress:
    {{- prepend . $.Values.networkPolicy.dns | toYaml | nindent 4 }}
  {{- end }}
{{- end }}
