{{- $declared := include "pingate.declaredSecrets" . | splitList " " | compact -}}
{{- $optional := .Values.optionalSecrets | ternary ", optional: true" "" -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}
spec:
  replicas: {{ .Values.replicas }}
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels: {{ include "pingate.selector" . }}
  template:
    metadata:
      labels:
        app.kubernetes.io/name: {{ .Release.Name | quote }}
        {{- with .Values.podLabels }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      annotations:
        checksum/restart: {{ include "pingate.restartDigest" . | quote }}
        {{- with .Values.podAnnotations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    spec:
      {{- if .Values.serviceAccount.create }}
      serviceAccountName: {{ .Release.Name }}
      {{- end }}
      # The usual place for the token is inside /run/secrets, which is read-only here. It has a volume below.
      automountServiceAccountToken: false
      enableServiceLinks: false
      # The pause before stopping, limits.drain_timeout, and 10 s more.
      terminationGracePeriodSeconds: {{ .Values.terminationGracePeriodSeconds }}
      {{- with .Values.image.pullSecrets }}
      imagePullSecrets:
        {{- range . }}
        - name: {{ quote . }}
        {{- end }}
      {{- end }}
      {{- range $key, $value := pick .Values "nodeSelector" "tolerations" "affinity" "priorityClassName" }}
      {{- if $value }}
      {{ $key }}: {{ toJson $value }}
      {{- end }}
      {{- end }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{ include "pingate.selector" . }}
      containers:
        - name: gateway
          image: {{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          env:
            - {name: PINGATE_CONFIG, value: /etc/pingate/config/pingate.yaml}
          ports:
            - {name: proxy-tls, containerPort: 3129}
            {{- if .Values.plainListener }}
            - {name: proxy, containerPort: 3128}
            {{- end }}
            - {name: admin, containerPort: 9128}
          startupProbe:
            httpGet: {path: /healthz, port: admin}
            periodSeconds: 1
            failureThreshold: 60
          readinessProbe:
            httpGet: {path: /readyz, port: admin}
            periodSeconds: 2
          livenessProbe:
            httpGet: {path: /healthz, port: admin}
            timeoutSeconds: 5
          lifecycle:
            # Nodes go on sending connections here for a moment after the pod is told to stop.
            preStop:
              exec: {command: [sleep, "10"]}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          resources:
            {{- toYaml .Values.resources | nindent 12 }}
          volumeMounts:
            - {name: key, mountPath: /run/secrets, readOnly: true}
            - {name: ca, mountPath: /run/ca, readOnly: true}
            - {name: console, mountPath: /run/console, readOnly: true}
            {{- if .Values.database.url }}
            - {name: database, mountPath: /run/database, readOnly: true}
            {{- end }}
            {{- range $number, $secret := $declared }}
            - {name: declared-{{ $number }}, mountPath: /run/declared/{{ $secret }}, readOnly: true}
            {{- end }}
            - {name: kubernetes, mountPath: /run/kubernetes, readOnly: true}
            - {name: config, mountPath: /etc/pingate/config, readOnly: true}
            - {name: pins, mountPath: /etc/pingate/pins, readOnly: true}
            - {name: state, mountPath: /var/lib/pingate}
      volumes:
        - name: key
          secret: {secretName: {{ quote .Values.keychain.secret }}, defaultMode: 288}   # 0440
        - name: ca
          secret: {secretName: {{ quote .Values.ca.secret }}, defaultMode: 288{{ $optional }}}
        - name: console
          secret: {secretName: {{ quote .Values.console.secret }}, defaultMode: 288{{ $optional }}}
        {{- if .Values.database.url }}
        - name: database
          secret: {secretName: {{ quote .Values.database.secret }}, defaultMode: 288}
        {{- end }}
        {{- range $number, $secret := $declared }}
        - name: declared-{{ $number }}
          secret: {secretName: {{ quote $secret }}, defaultMode: 288{{ $optional }}}
        {{- end }}
        # With these the gateway asks the API server for the keys that sign callers' tokens.
        - name: kubernetes
          projected:
            defaultMode: 288
            sources:
              - serviceAccountToken: {path: token}
              - configMap: {name: kube-root-ca.crt}
        - name: config
          configMap: {name: {{ .Release.Name }}-config}
        - name: pins
          configMap: {name: {{ .Release.Name }}-pins}
        - {name: state, emptyDir: {}}
