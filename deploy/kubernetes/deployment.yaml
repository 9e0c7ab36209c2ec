# Rendered from deploy/helm by `make manifests`.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: pingate
spec:
  replicas: 3
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels: {app.kubernetes.io/name: "pingate"}
  template:
    metadata:
      labels:
        app.kubernetes.io/name: "pingate"
      annotations:
        checksum/restart: "21d6a5f733baf60635c357c676dedc7382e8df93f1b0540a2efbecaeabc69910"
    spec:
      # The usual place for the token is inside /run/secrets, which is read-only here. It has a volume below.
      automountServiceAccountToken: false
      enableServiceLinks: false
      # The pause before stopping, limits.drain_timeout, and 10 s more.
      terminationGracePeriodSeconds: 50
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
            matchLabels: {app.kubernetes.io/name: "pingate"}
      containers:
        - name: gateway
          image: pingate:0.1.0
          imagePullPolicy: IfNotPresent
          env:
            - {name: PINGATE_CONFIG, value: /etc/pingate/config/pingate.yaml}
          ports:
            - {name: proxy-tls, containerPort: 3129}
            - {name: proxy, containerPort: 3128}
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
            limits:
              cpu: 2
              memory: 1Gi
            requests:
              cpu: 500m
              memory: 256Mi
          volumeMounts:
            - {name: key, mountPath: /run/secrets, readOnly: true}
            - {name: ca, mountPath: /run/ca, readOnly: true}
            - {name: console, mountPath: /run/console, readOnly: true}
            - {name: database, mountPath: /run/database, readOnly: true}
            - {name: declared-0, mountPath: /run/declared/payments, readOnly: true}
            - {name: kubernetes, mountPath: /run/kubernetes, readOnly: true}
            - {name: config, mountPath: /etc/pingate/config, readOnly: true}
            - {name: pins, mountPath: /etc/pingate/pins, readOnly: true}
            - {name: state, mountPath: /var/lib/pingate}
      volumes:
        - name: key
          secret: {secretName: "pingate-key", defaultMode: 288}   # 0440
        - name: ca
          secret: {secretName: "pingate-ca", defaultMode: 288, optional: true}
        - name: console
          secret: {secretName: "pingate-console", defaultMode: 288, optional: true}
        - name: database
          secret: {secretName: "pingate-database", defaultMode: 288}
        - name: declared-0
          secret: {secretName: "payments", defaultMode: 288, optional: true}
        # With these the gateway asks the API server for the keys that sign callers' tokens.
        - name: kubernetes
          projected:
            defaultMode: 288
            sources:
              - serviceAccountToken: {path: token}
              - configMap: {name: kube-root-ca.crt}
        - name: config
          configMap: {name: pingate-config}
        - name: pins
          configMap: {name: pingate-pins}
        - {name: state, emptyDir: {}}
