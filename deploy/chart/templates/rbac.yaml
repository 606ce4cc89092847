{{- $name := include "fairlead.name" . }}
{{- $role := printf "%s:%s" .Release.Namespace $name -}}
apiVersion: v1
kind: ServiceAccount
metadata: {{- include "fairlead.metadata" . | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ quote $role }}
rules:
  {{- if eq .Values.rbac.mode "read-write" }}
  # A deploy applies and prunes any kind, and an edit replaces it. That covers the actions, exec, drains, env groups, pull secrets, builds and runners.
  - apiGroups: ["*"]
    resources: ["*"]
    verbs: [get, list, watch, create, update, patch, delete]
  # Without these it could deploy no Role, and no binding, that grants more than the verbs above.
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [roles, clusterroles]
    verbs: [bind, escalate]
  {{- else }}
  - apiGroups: ["*"]
    resources: ["*"]
    verbs: [list, watch]
  # Not "*", which takes in pods/exec and nodes/proxy: over a WebSocket, `get` on those runs commands.
  - apiGroups: [""]
    resources: [configmaps, events, namespaces, nodes, persistentvolumeclaims, pods, pods/log, secrets, serviceaccounts, services]
    verbs: [get]
  - apiGroups: [apps, batch, networking.k8s.io]
    resources: ["*"]
    verbs: [get]
  {{- end }}
  {{- if .Values.rbac.impersonate }}
  - apiGroups: [""]
    resources: [users, groups]
    verbs: [impersonate]
  - apiGroups: [authorization.k8s.io]
    resources: [subjectaccessreviews]
    verbs: [create]
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ quote $role }}
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ quote $role }} }
subjects:
  - { kind: ServiceAccount, name: {{ $name }}, namespace: {{ quote .Release.Namespace }} }
