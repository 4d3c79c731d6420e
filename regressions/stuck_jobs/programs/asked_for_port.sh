#!/bin/sh
# Usage: asked_for_port.sh PID. Succeeds if that process is connected to the raylet and asleep,
# and the raylet has read all that it sent. A driver's first message there is its request for a port.
for inode in $(ss -Hxn | awk '$3 == 0 && $5 ~ /sockets\/raylet/ { print $8 }'); do
    if readlink /proc/"$1"/fd/* | grep -qxF "socket:[$inode]"; then
        ps -o stat= -p "$1" | grep -q ^S
        exit
    fi
done
exit 1
