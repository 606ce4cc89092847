# A pod is refused until its account exists, and the controller that makes this one may be slower than the demo.
apiVersion: v1
kind: ServiceAccount
metadata: { name: default }
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
  labels: { app: web }
spec:
  replicas: 2
  selector:
    matchLabels: { app: web }
  template:
    metadata:
      labels: { app: web }
    spec:
      automountServiceAccountToken: false
      # The emulated node has no cluster DNS, and its kubelet warns about each pod that asks for it.
      dnsPolicy: Default
      containers:
        - name: web
          image: busybox
          ports: [{ name: http, containerPort: 8080 }]
          envFrom:
            - configMapRef: { name: web, optional: true }
            - secretRef: { name: web, optional: true }
          # An environment is fixed at the start. The mounted copy tells the app when to exit and get a new one.
          volumeMounts:
            - { name: variables, mountPath: /group/variables }
            - { name: secrets, mountPath: /group/secrets }
          command:
            - sh
            - -c
            - |
              trap exit TERM
              revision() { stat -c %N /group/variables/..data /group/secrets/..data; }
              started_with=$(revision)
              echo "${GREETING:-hello}" > /tmp/index.html
              httpd -p 8080 -h /tmp
              echo "listening on port 8080"
              report() { awk "BEGIN { for (i = 1; i < ARGC; i++) if ((name = ARGV[i]) in ENVIRON) print $1 }" $(ls "$2"); }
              report '"env: " name "=" ENVIRON[name]' /group/variables
              report '"env: " name " is a secret of " length(ENVIRON[name]) " characters"' /group/secrets
              while [ "$(revision)" = "$started_with" ]; do
                echo "tick $((ticks += 1)): ${GREETING:-hello} from $HOSTNAME"
                sleep 3 & wait $!
              done
              echo "the env group has changed: restarting to take it up"
      volumes:
        - { name: variables, configMap: { name: web, optional: true } }
        - { name: secrets, secret: { secretName: web, optional: true } }
---
apiVersion: v1
kind: Service
metadata:
  name: web
  labels: { app: web }
spec:
  selector: { app: web }
  ports: [{ name: http, port: 80, targetPort: http }]
---
apiVersion: batch/v1
kind: CronJob
metadata:
  name: report
  labels: { app: report }
spec:
  schedule: "* * * * *"
  concurrencyPolicy: Forbid
  successfulJobsHistoryLimit: 2
  jobTemplate:
    metadata:
      labels: { app: report }
    spec:
      template:
        metadata:
          labels: { app: report }
        spec:
          automountServiceAccountToken: false
          dnsPolicy: Default
          restartPolicy: Never
          containers:
            - name: report
              image: busybox
              command: [sh, -c, 'echo "writing the report for $(date +%H:%M)"; sleep 3; echo done']
---
apiVersion: v1
kind: Pod
metadata:
  name: crasher
  labels: { app: crasher }
spec:
  automountServiceAccountToken: false
  dnsPolicy: Default
  containers:
    - name: crasher
      image: busybox
      command: [sh, -c, 'echo starting; sleep 1; echo "fatal: /etc/crasher.conf does not exist" >&2; exit 1']
