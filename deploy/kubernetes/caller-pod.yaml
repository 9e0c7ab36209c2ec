# An application that calls through the gateway as the service account billing/api, and holds no key.
# Copy the sidecar, the two volumes, and the application's env and mount into your own pod.
apiVersion: v1
kind: Pod
metadata:
  name: api
spec:
  serviceAccountName: api
  securityContext:
    runAsNonRoot: true
    runAsUser: 10001
    seccompProfile: {type: RuntimeDefault}
  initContainers:
    # With this restartPolicy it starts before the application and stops after it, in a Job too.
    - name: pingate
      restartPolicy: Always
      image: registry.example/pingate:0.1.0
      args:
        - sidecar
        - --listen=127.0.0.1:3128
        - --gateway=pingate.pingate.svc:3129
        - --ca=/etc/pingate-ca/ca.pem
        - --token-file=/run/pingate/token
      # The kubelet's own probes cannot reach loopback.
      startupProbe:
        exec: {command: [bash, -c, ": </dev/tcp/127.0.0.1/3128"]}
        periodSeconds: 1
        failureThreshold: 30
      securityContext:
        allowPrivilegeEscalation: false
        readOnlyRootFilesystem: true
        capabilities: {drop: [ALL]}
      resources:
        requests: {cpu: 10m, memory: 32Mi}
        limits: {memory: 256Mi}
      volumeMounts:
        - {name: pingate-token, mountPath: /run/pingate, readOnly: true}
        - {name: pingate-ca, mountPath: /etc/pingate-ca, readOnly: true}
  containers:
    - name: app
      image: registry.example/billing-api:1.0.0
      env:
        - {name: HTTPS_PROXY, value: "http://127.0.0.1:3128"}
        - {name: https_proxy, value: "http://127.0.0.1:3128"}
        - {name: NO_PROXY, value: "localhost,127.0.0.1,.svc,.cluster.local,$(KUBERNETES_SERVICE_HOST)"}
        - {name: no_proxy, value: "$(NO_PROXY)"}
        - {name: NODE_USE_ENV_PROXY, value: "1"}
        - {name: SSL_CERT_FILE, value: /etc/pingate-ca/ca.pem}
        - {name: CURL_CA_BUNDLE, value: /etc/pingate-ca/ca.pem}
        - {name: REQUESTS_CA_BUNDLE, value: /etc/pingate-ca/ca.pem}
        - {name: NODE_EXTRA_CA_CERTS, value: /etc/pingate-ca/ca.pem}
        - {name: GRPC_DEFAULT_SSL_ROOTS_FILE_PATH, value: /etc/pingate-ca/ca.pem}
        - {name: AWS_CA_BUNDLE, value: /etc/pingate-ca/ca.pem}
      securityContext:
        allowPrivilegeEscalation: false
        capabilities: {drop: [ALL]}
      volumeMounts:
        - {name: pingate-ca, mountPath: /etc/pingate-ca, readOnly: true}
  volumes:
    - name: pingate-token
      projected:
        sources:
          - serviceAccountToken: {audience: pingate, expirationSeconds: 600, path: token}
    - name: pingate-ca
      configMap: {name: pingate-ca}
