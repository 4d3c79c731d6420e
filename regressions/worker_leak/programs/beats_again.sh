#!/bin/sh
# Usage: beats_again.sh ROLE PID. Waits until the loop beats again or its process is gone, and says which.
beats="/tmp/$1.beats"
before=$(wc -c <"$beats")
while ps -o stat= -p "$2" | grep -qv Z; do
    if [ "$(wc -c <"$beats")" != "$before" ]; then
        echo beats
        exit
    fi
    sleep 0.1
done
echo gone
