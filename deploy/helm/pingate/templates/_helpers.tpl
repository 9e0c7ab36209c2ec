{{/* The one label by which the gateway's pods are selected. */}}
{{- define "pingate.selector" -}}
{app.kubernetes.io/name: {{ .Release.Name | quote }}}
{{- end -}}

{{/* The ports that callers connect to, as a network policy lists them. */}}
{{- define "pingate.callerPorts" -}}
[{port: 3129}{{ if .Values.plainListener }}, {port: 3128}{{ end }}]
{{- end -}}

{{/* The Secrets of `identities` and `secrets`, each once, with a space between them. */}}
{{- define "pingate.declaredSecrets" -}}
{{- $names := list -}}
{{- range concat (values .Values.identities) (values .Values.secrets) }}{{ $names = append $names .secret }}{{ end -}}
{{- $names | uniq | sortAlpha | join " " -}}
{{- end -}}
