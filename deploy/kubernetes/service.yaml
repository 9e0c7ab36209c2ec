# Rendered from deploy/helm by `make manifests`.
apiVersion: v1
kind: Service
metadata:
  name: pingate
spec:
  selector: {app.kubernetes.io/name: "pingate"}
  ports:
    - {name: proxy-tls, port: 3129, targetPort: proxy-tls}
    - {name: proxy, port: 3128, targetPort: proxy}
