#!/bin/sh
# Runs in the guest: shows what it has to reach a network with, then tests the project.
cd /sys/class/net && echo "Network interfaces in the guest:" *
cd /sys/bus/virtio/drivers && for device in */virtio[0-9]*; do
	drivers="$drivers ${device%/*}"
done
echo "Devices on its bus:$drivers"
cd /work && exec python3 -B test_intervals.py 2>/report/tests.txt
