# Rendered from deploy/helm by `make manifests`.
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: pingate
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: "pingate"}
