{{- if and .Values.networkPolicy.enabled .Values.networkPolicy.confineCallers }}
{{- range .Values.callerNamespaces }}
---
# In a caller's namespace, this lets pods reach one another, the cluster's DNS and the gateway, and nothing else.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: egress-through-{{ $.Release.Name }}
  namespace: {{ quote . }}
spec:
  podSelector: {}
  policyTypes: [Egress]
  egress:
    - to:
        - podSelector: {}
    {{- list $.Values.networkPolicy.dns | toYaml | nindent 4 }}
    - to:
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: {{ quote $.Release.Namespace }}}
          podSelector:
            matchLabels: {{ include "pingate.selector" $ }}
      ports: {{ include "pingate.callerPorts" $ }}
{{- end }}
{{- end }}
