# With fixed names a change reaches the running pods, which reload it, or keep their rules if it is bad.
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}-config
data:
  pingate.yaml: |
    {{- include "pingate.config" . | nindent 4 }}
  {{- range $name, $text := .Values.files }}
  {{ toJson $name }}: {{ toJson $text }}
  {{- end }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}-pins
data:
  {{- range $name, $pins := .Values.pins }}
  {{ toJson $name }}: {{ kindIs "string" $pins | ternary $pins (toYaml $pins) | toJson }}
  {{- end }}
