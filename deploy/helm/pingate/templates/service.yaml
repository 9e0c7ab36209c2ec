apiVersion: v1
kind: Service
metadata:
  name: {{ .Release.Name }}
spec:
  selector: {{ include "pingate.selector" . }}
  ports:
    - {name: proxy-tls, port: 3129, targetPort: proxy-tls}
    {{- if .Values.plainListener }}
    - {name: proxy, port: 3128, targetPort: proxy}
    {{- end }}
