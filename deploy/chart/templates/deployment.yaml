{{- $name := include "fairlead.name" . }}
{{- $image := .Values.image | required "set image: none is published, so build the Dockerfile and push it to your registry" }}
{{- $service := printf "http://%s.%s.svc:%v" $name .Release.Namespace .Values.service.port -}}
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "fairlead.metadata" . | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels: {{- include "fairlead.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- include "fairlead.selector" . | nindent 8 }}
      annotations:
        # Replaces the pods when a given secret changes.
        checksum/secrets: {{ toJson .Values.secrets | sha256sum | quote }}
        {{- with .Values.podAnnotations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    spec:
      serviceAccountName: {{ $name }}
      enableServiceLinks: false
      # The sleep, the drain, and time to close.
      terminationGracePeriodSeconds: {{ add 5 .Values.drainSeconds 10 }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: gateway
          image: {{ quote $image }}
          ports:
            - { name: http, containerPort: 4000 }
          env:
            {{- range list "DATABASE_URL" "FAIRLEAD_ADMIN_TOKEN" "FAIRLEAD_SECRET_KEY" }}
            - name: {{ . }}
              valueFrom:
                secretKeyRef: { name: {{ $.Values.existingSecret | default $name | quote }}, key: {{ . }} }
            {{- end }}
            - { name: FAIRLEAD_DRAIN_SECONDS, value: {{ quote .Values.drainSeconds }} }
            - { name: FAIRLEAD_PUBLIC_URL, value: {{ .Values.runner.publicUrl | default $service | quote }} }
            - { name: FAIRLEAD_RUNNER_CLUSTER, value: {{ .Values.runner.cluster | default "" | quote }} }
            - { name: FAIRLEAD_RUNNER_IMAGE, value: {{ quote $image }} }
            - { name: FAIRLEAD_RUNNER_NAMESPACE, value: {{ include "fairlead.runnerNamespace" . | quote }} }
            {{- with .Values.oidc }}
            {{- if .issuer }}
            - { name: FAIRLEAD_OIDC_ISSUER, value: {{ quote .issuer }} }
            - { name: FAIRLEAD_OIDC_AUDIENCES, value: {{ join "," .audiences | required "set oidc.audiences: a token must be meant for one of them" | quote }} }
            - { name: FAIRLEAD_OIDC_NAME, value: {{ quote .name }} }
            - { name: FAIRLEAD_OIDC_USERNAME_CLAIM, value: {{ quote .usernameClaim }} }
            - { name: FAIRLEAD_OIDC_GROUPS_CLAIM, value: {{ quote .groupsClaim }} }
            - { name: FAIRLEAD_OIDC_CLIENT_ID, value: {{ quote .clientId }} }
            {{- end }}
            {{- end }}
            {{- with .Values.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          # It listens only once the migrations are applied.
          startupProbe:
            httpGet: { path: /healthz, port: http }
            periodSeconds: 2
            failureThreshold: 150
          livenessProbe:
            httpGet: { path: /healthz, port: http }
            timeoutSeconds: 5
          readinessProbe:
            httpGet: { path: /readyz, port: http }
            periodSeconds: 5
            timeoutSeconds: 3
          # Requests keep coming until every proxy has heard that the pod is leaving.
          lifecycle:
            preStop:
              sleep: { seconds: 5 }
          resources: {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: data, mountPath: /var/lib/fairlead }
            - { name: tmp, mountPath: /tmp }
            {{- with .Values.extraVolumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
      volumes:
        - { name: data, emptyDir: {} }
        - { name: tmp, emptyDir: {} }
        {{- with .Values.extraVolumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- include "fairlead.selector" . | nindent 14 }}
      {{- with .Values.imagePullSecrets }}
      imagePullSecrets:
        {{- range . }}
        - name: {{ quote . }}
        {{- end }}
      {{- end }}
      {{- with .Values.nodeSelector }}
      nodeSelector: {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- with .Values.tolerations }}
      tolerations: {{- toYaml . | nindent 8 }}
      {{- end }}
