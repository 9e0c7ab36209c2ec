apiVersion: v1
kind: Namespace
metadata:
  name: pingate
  labels:
    pod-security.kubernetes.io/enforce: restricted
