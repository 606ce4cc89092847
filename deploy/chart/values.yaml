# Required. No image is published: build the Dockerfile, and push it where the cluster can pull it.
image: ""
# Names of Secrets in the release's namespace. The runner's Jobs do not get them: see docs/install.md.
imagePullSecrets: []

# Required, unless `secrets` is given: a Secret with the keys DATABASE_URL, FAIRLEAD_ADMIN_TOKEN and FAIRLEAD_SECRET_KEY.
existingSecret: ""
# The chart never makes these up, so no upgrade can replace the key that the stored credentials are sealed with.
secrets:
  databaseUrl: ""
  adminToken: ""
  secretKey: ""

rbac:
  # read-write can change any kind in any namespace, which amounts to cluster-admin. read-only can change nothing.
  mode: read-write
  # Lets read-only write Jobs and Secrets in the runner's namespace, without which the Job runner is refused.
  runnerJobs: false
  # Lets the gateway review and impersonate people, for `authorization: KUBERNETES`. This amounts to cluster-admin too.
  impersonate: false

# An identity provider that is added at start: see docs/people.md. Empty values take their defaults.
oidc:
  issuer: ""
  audiences: []
  name: ""
  usernameClaim: ""
  groupsClaim: ""
  clientId: ""

runner:
  # Where OpenTofu runs as a Job, unless an infra names a cluster. Empty for inside the gateway's pod, and lost with it.
  cluster: in-cluster
  # By default NAME-runners, after the Deployment.
  namespace: ""
  createNamespace: true
  # Where a Job reaches the gateway. By default the Service, which Jobs in other clusters cannot reach.
  publicUrl: ""

replicas: 2
# How long running operations get when a pod stops.
drainSeconds: 20

service:
  type: ClusterIP
  port: 80

# More settings, as a container's `env`.
extraEnv: []
# For files that a setting names, such as FAIRLEAD_CRD_FILES: a pod's `volumes`, and a container's `volumeMounts`.
extraVolumes: []
extraVolumeMounts: []

resources:
  requests:
    cpu: 100m
    memory: 256Mi
  limits:
    memory: 2Gi

podAnnotations: {}
nodeSelector: {}
tolerations: []
