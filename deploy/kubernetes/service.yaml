apiVersion: v1
kind: Service
metadata:
  name: pingate
spec:
  selector: {app.kubernetes.io/name: pingate}
  ports:
    - {name: proxy, port: 3128, targetPort: proxy}
