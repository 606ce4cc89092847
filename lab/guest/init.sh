#!/bin/sh
# The guest's init. It changes mounts, the network and kernel settings, so it must run nowhere else.
[ $$ = 1 ] || exit 1
# Under emulation, collecting garbage costs the Go programs more than the memory does.
export PATH=/bin GOGC=400

mount -t proc proc /proc
mount -t sysfs sys /sys
mount -t cgroup2 cgroup /sys/fs/cgroup
mount -t tmpfs run /run
mount -t devtmpfs dev /dev
mkdir -p /dev/pts /dev/shm
mount -t devpts pts /dev/pts
mount --make-rshared /

# Pods are bridged straight onto QEMU's network, so they reach the host at 10.0.2.2 without NAT, and have no other route.
hostname localhost
ip link set lo up
ip link set eth0 up
brctl addbr br0
brctl setfd br0 0
brctl addif br0 eth0
ip addr add 10.0.2.15/24 dev br0
# A bridge otherwise takes the lowest address among its ports, which changes as pods come and go.
ip link set br0 address 52:54:00:12:34:56 up

containerd --config /etc/containerd.toml --log-level warn &
until [ -S /run/containerd/containerd.sock ]; do sleep 0.2; done
while :; do
  kubelet --config=/etc/kubelet.yaml --kubeconfig=/etc/kubeconfig --node-ip=10.0.2.15
  sleep 1
done
