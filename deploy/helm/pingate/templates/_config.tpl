{{/* The text of pingate.yaml. */}}
{{- define "pingate.config" -}}
{{- if not (or .Values.config.callers .Values.config.include) -}}
{{- fail "name who may call, like config.callers.billing.service_account=billing/api" -}}
{{- end -}}
{{- $own := include "pingate.ownConfig" . | fromYaml -}}
{{- mustMergeOverwrite $own (deepCopy .Values.config) | toYaml -}}
{{- end -}}

{{/* The part of it that follows from the pod. */}}
{{- define "pingate.ownConfig" -}}
{{- $service := printf "%s.%s" .Release.Name .Release.Namespace -}}
{{- $names := list $service (printf "%s.svc" $service) (printf "%s.svc.%s" $service .Values.clusterDomain) -}}
listen:
  - proxy: 0.0.0.0:3129
    tls:
      names: {{ concat $names .Values.tls.names | toJson }}
      {{- with .Values.tls.clientAnchors }}
      client_anchors: {{ toJson . }}
      {{- end }}
  {{- if .Values.plainListener }}
  - proxy: 0.0.0.0:3128
  {{- end }}
admin: 0.0.0.0:9128
monitoring:
  console: {token: pingate/console}
# The volume's own folder is open to every user, and the gateway cannot change that.
state: /var/lib/pingate/state
keychain: {create: true}
ca: {certificate: /run/ca/tls.crt, key: /run/ca/tls.key}
kubernetes: {audience: pingate, ca: /run/kubernetes/ca.crt, token_file: /run/kubernetes/token}
pin_files: [../pins]
{{- with .Values.database.url }}
database: {url: {{ toJson . }}, password_file: /run/database/db-password}
{{- end }}
{{- with .Values.identities }}
identities:
  {{- range $name, $files := . }}
  {{ toJson $name }}:
    certificate: /run/declared/{{ $files.secret }}/{{ $files.certificate | default "tls.crt" }}
    {{- if or $files.key (not $files.certificate) }}
    key: /run/declared/{{ $files.secret }}/{{ $files.key | default "tls.key" }}
    {{- end }}
  {{- end }}
{{- end }}
secrets:
  pingate/console: {file: /run/console/token}
  {{- range $name, $file := .Values.secrets }}
  {{ toJson $name }}: {file: /run/declared/{{ $file.secret }}/{{ $file.key }}}
  {{- end }}
{{- end -}}

{{/* A digest of the settings that a reload cannot change, so that changing one replaces the pods. */}}
{{- define "pingate.restartDigest" -}}
{{- $config := include "pingate.config" . | fromYaml -}}
{{- $settings := pick $config "listen" "admin" "workers" "state" "database" "keychain" -}}
{{- $anchors := list -}}
{{- range .Values.tls.clientAnchors }}{{ $anchors = append $anchors (get $.Values.files .) }}{{ end -}}
{{- list $settings (pick $config.monitoring "journal" "access_log") $anchors | toJson | sha256sum -}}
{{- end -}}
