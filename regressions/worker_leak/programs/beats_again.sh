#!/bin/sh
# Usage: beats_again.sh ROLE PID. Waits until the loop beats again or its process is gone, and says which.
set -e
beats="/tmp/$1.beats"
before=$(wc -c <"$beats")
while [ -e "/proc/$2/exe" ]; do
    now=$(wc -c <"$beats")
    if [ "$now" != "$before" ]; then
        echo beats
        exit
    fi
    sleep 0.1
done
echo gone
