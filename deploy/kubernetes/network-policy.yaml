# Who may reach the gateway. Whoever can is able to use its identities.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: pingate
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: pingate}
  policyTypes: [Ingress]
  ingress:
    - from:
        - namespaceSelector:
            matchLabels: {egress: pingate}
      ports: [{port: 3128}]
    - from:
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: monitoring}
      ports: [{port: 9128}]
