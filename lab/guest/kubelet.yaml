apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
port: ${kubeletPort}
authentication:
  anonymous: { enabled: true }
  webhook: { enabled: false }
authorization: { mode: AlwaysAllow }
cgroupsPerQOS: false
enforceNodeAllocatable: []
makeIPTablesUtilChains: false
# Small and checked often, so that a test can see a log rotate. The kubelet refuses an interval under 3 s.
containerLogMaxSize: 1Mi
containerLogMonitorInterval: 3s
# Emulation on a busy machine is slow, which must not count as a fault.
runtimeRequestTimeout: 10m
evictionHard: { memory.available: 0% }
# Measuring every pod's disk use costs an emulated processor dearly.
localStorageCapacityIsolation: false
# How soon a mounted ConfigMap or Secret follows a change. The default is a minute.
syncFrequency: 10s
