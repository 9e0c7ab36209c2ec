# Optional: fills the fleet's first keychain from a Secret that is deleted afterwards, so that no gateway's pod
# mounts a key in the clear. docs/kubernetes.md has the steps.
apiVersion: batch/v1
kind: Job
metadata:
  name: pingate-first-keychain
  namespace: pingate
spec:
  template:
    spec:
      restartPolicy: OnFailure
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      initContainers:
        - name: provision
          image: registry.example/pingate:0.1.0
          command: [pingate-provision, /var/lib/pingate/state, /run/imports]
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: key, mountPath: /run/secrets, readOnly: true}
            - {name: imports, mountPath: /run/imports, readOnly: true}
            - {name: first-state, mountPath: /var/lib/pingate/state}
            - {name: tmp, mountPath: /tmp}
      containers:
        - name: move
          image: registry.example/pingate:0.1.0
          command: [pingate, fleet, move, --config, /etc/pingate/config/pingate.yaml]
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: key, mountPath: /run/secrets, readOnly: true}
            - {name: database, mountPath: /run/database, readOnly: true}
            - {name: config, mountPath: /etc/pingate/config, readOnly: true}
            - {name: first-state, mountPath: /var/lib/pingate/state}
      volumes:
        - name: key
          secret: {secretName: pingate-key, defaultMode: 288}   # 0440
        - name: database
          secret: {secretName: pingate-database, defaultMode: 288}
        - name: imports
          secret: {secretName: pingate-imports, defaultMode: 288}
        - name: config
          configMap: {name: pingate-config}
        - {name: first-state, emptyDir: {}}
        - {name: tmp, emptyDir: {medium: Memory}}
