image:
  # Required: where you have pushed the image that deploy/Dockerfile builds.
  repository: ""
  # By default the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# The names of Secrets that you have made.
secrets:
  # With the key `token`.
  token: throng-token
  # With `tls.crt`, `tls.key` and `ca.crt`. The certificate names the Service, RELEASE-coordinator.
  tls: throng-tls
  # With the same keys, for agents and probes to show. Naming one turns mutual TLS on.
  clientTls: ""

log:
  level: info
  format: json

coordinator:
  lease: 10s
  serviceType: ClusterIP
  storage:
    size: 20Gi
    # By default the cluster's.
    className: ""
  resources:
    requests: { cpu: 500m, memory: 512Mi }
    limits: { memory: 2Gi }
  podAnnotations: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}

agent:
  replicas: 2
  # Workers in each. Request a core for each; a CPU limit would make them late.
  threads: 1
  tags: []
  # The only targets that they send to, such as 198.18.0.0/15. If empty, any.
  allow: []
  # Room for input files.
  cacheSize: 20Gi
  # For `iface:` outputs: agents run as root, with NET_RAW as their one capability.
  rawFrames: false
  hostNetwork: false
  resources:
    requests: { cpu: "1", memory: 512Mi }
    limits: { memory: 2Gi }
  podAnnotations: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}
