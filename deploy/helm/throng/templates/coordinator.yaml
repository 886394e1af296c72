{{- $name := include "throng.coordinator" . }}
{{- $own := .Values.coordinator }}
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}
  labels: {{- include "throng.labels" . | nindent 4 }}
spec:
  type: {{ $own.serviceType }}
  ports: [{ name: https, port: 7070, targetPort: https }]
  selector:
    {{- include "throng.selector" . | nindent 4 }}
    app.kubernetes.io/component: coordinator
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ $name }}
  labels: {{- include "throng.labels" . | nindent 4 }}
spec:
  replicas: 1
  serviceName: {{ $name }}
  selector:
    matchLabels:
      {{- include "throng.selector" . | nindent 6 }}
      app.kubernetes.io/component: coordinator
  volumeClaimTemplates:
    - metadata: { name: data }
      spec:
        accessModes: [ReadWriteOnce]
        resources: { requests: { storage: {{ $own.storage.size }} } }
        {{- with $own.storage.className }}
        storageClassName: {{ quote . }}
        {{- end }}
  template:
    metadata:
      annotations: {{ toJson $own.podAnnotations }}
      labels:
        {{- include "throng.labels" . | nindent 8 }}
        app.kubernetes.io/component: coordinator
    spec:
      {{- include "throng.pod" (list . $own) | nindent 6 }}
      # So that the liveness probe reaches this pod by the name in its certificate.
      hostAliases: [{ ip: 127.0.0.1, hostnames: [{{ $name }}] }]
      containers:
        - name: coordinator
          {{- include "throng.container" (list . $own) | nindent 10 }}
          args:
            - coordinator
            - --listen=0.0.0.0:7070
            - --data=/var/lib/throng
            - --lease={{ $own.lease }}
            - --tls-cert=/etc/throng/tls.crt
            - --tls-key=/etc/throng/tls.key
            {{- if .Values.secrets.clientTls }}
            - --client-ca=/etc/throng/client-ca.crt
            {{- end }}
          env: {{- include "throng.env" . | nindent 12 }}
          ports: [{ name: https, containerPort: 7070 }]
          # The kubelet's own gRPC probe can show no token.
          startupProbe: { tcpSocket: { port: https }, periodSeconds: 2, failureThreshold: 60 }
          readinessProbe: { tcpSocket: { port: https }, periodSeconds: 5 }
          livenessProbe:
            exec: { command: [throng, agents] }
            periodSeconds: 20
            timeoutSeconds: 10
      volumes:
        - name: secrets
          projected:
            defaultMode: 0440
            sources:
              {{- include "throng.secrets" . | nindent 14 }}
              - secret:
                  name: {{ quote .Values.secrets.tls }}
                  items: [{ key: tls.crt, path: tls.crt }, { key: tls.key, path: tls.key }]
