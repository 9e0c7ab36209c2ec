apiVersion: apps/v1
kind: Deployment
metadata:
  name: pingate
spec:
  replicas: 3
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels: {app.kubernetes.io/name: pingate}
  template:
    metadata:
      labels: {app.kubernetes.io/name: pingate}
    spec:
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
            matchLabels: {app.kubernetes.io/name: pingate}
      containers:
        - name: gateway
          image: pingate
          env:
            - {name: PINGATE_CONFIG, value: /etc/pingate/config/pingate.yaml}
          ports:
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
            requests: {cpu: 500m, memory: 256Mi}
            limits: {memory: 1Gi}
          volumeMounts:
            - {name: key, mountPath: /run/secrets, readOnly: true}
            - {name: database, mountPath: /run/database, readOnly: true}
            - {name: config, mountPath: /etc/pingate/config, readOnly: true}
            - {name: pins, mountPath: /etc/pingate/pins, readOnly: true}
            - {name: state, mountPath: /var/lib/pingate}
      volumes:
        - name: key
          secret: {secretName: pingate-key, defaultMode: 288}   # 0440
        - name: database
          secret: {secretName: pingate-database, defaultMode: 288}
        - name: config
          configMap: {name: pingate-config}
        - name: pins
          configMap: {name: pingate-pins}
        - {name: state, emptyDir: {}}
