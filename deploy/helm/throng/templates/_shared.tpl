{{/* A StatefulSet's name has at most 52 characters, since its pods' labels add a hash to it. */}}
{{- define "throng.coordinator" -}}
{{ .Release.Name | trunc 40 | trimSuffix "-" }}-coordinator
{{- end }}

{{- define "throng.selector" -}}
app.kubernetes.io/name: throng
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "throng.labels" -}}
{{ include "throng.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{/* Takes the top context, and the values of the coordinator or the agents. */}}
{{- define "throng.pod" -}}
{{- $own := last . -}}
automountServiceAccountToken: false
enableServiceLinks: false
{{- /* A run that is stopped has 15 s to close. */}}
terminationGracePeriodSeconds: 30
securityContext:
  runAsNonRoot: {{ not $own.rawFrames }}
  {{- /* Kubernetes gives an added capability to root alone. */}}
  runAsUser: {{ if $own.rawFrames }}0{{ else }}65532{{ end }}
  runAsGroup: 65532
  fsGroup: 65532
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: { type: RuntimeDefault }
imagePullSecrets:
  {{- range (first .).Values.image.pullSecrets }}
  - name: {{ quote . }}
  {{- end }}
nodeSelector: {{ toJson $own.nodeSelector }}
tolerations: {{ toJson $own.tolerations }}
affinity: {{ toJson $own.affinity }}
{{- end }}

{{/* Takes the same. */}}
{{- define "throng.container" -}}
{{- $top := first . }}{{ $own := last . }}{{ $image := $top.Values.image -}}
image: {{ printf "%s:%s" $image.repository ($image.tag | default $top.Chart.AppVersion) | quote }}
imagePullPolicy: {{ $image.pullPolicy }}
resources: {{ toJson $own.resources }}
terminationMessagePolicy: FallbackToLogsOnError
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]
    {{- if $own.rawFrames }}
    add: [NET_RAW]
    {{- end }}
volumeMounts:
  - { name: data, mountPath: /var/lib/throng }
  - { name: secrets, mountPath: /etc/throng, readOnly: true }
{{- end }}

{{/* What it takes to dial the coordinator: these variables, and the files below. */}}
{{- define "throng.env" -}}
- { name: THRONG_COORDINATOR, value: "https://{{ include "throng.coordinator" . }}:7070" }
- { name: THRONG_TOKEN_FILE, value: /etc/throng/token }
- { name: THRONG_TLS_CA, value: /etc/throng/ca.crt }
{{- if .Values.secrets.clientTls }}
- { name: THRONG_TLS_CERT, value: /etc/throng/client.crt }
- { name: THRONG_TLS_KEY, value: /etc/throng/client.key }
{{- end }}
- { name: THRONG_LOG, value: {{ quote .Values.log.level }} }
- { name: THRONG_LOG_FORMAT, value: {{ quote .Values.log.format }} }
{{- end }}

{{- define "throng.secrets" -}}
- secret:
    name: {{ quote .Values.secrets.token }}
    items: [{ key: token, path: token }]
- secret:
    name: {{ quote .Values.secrets.tls }}
    items: [{ key: ca.crt, path: ca.crt }]
{{- with .Values.secrets.clientTls }}
- secret:
    name: {{ quote . }}
    items:
      - { key: ca.crt, path: client-ca.crt }
      - { key: tls.crt, path: client.crt }
      - { key: tls.key, path: client.key }
{{- end }}
{{- end }}
