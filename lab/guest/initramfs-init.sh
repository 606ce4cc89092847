#!/bin/sh
# The guest's first process: loads the drivers, which are numbered in dependency order, and moves to the disk.
mount -t devtmpfs dev /dev
for module in /modules/*; do insmod "$module"; done
mount -t ext4 /dev/vda /disk && exec switch_root /disk /init
