#!/bin/sh
# Sends SIGTERM to what was spawned in this container, and waits up to 30 s for it to end.
# The container's own `sleep` is the oldest child of init, and must stay.
spawned() {
    ps -o pid= --ppid 1 --sort=start_time | tail -n +2
}
for session in $(spawned); do
    pkill -TERM --session "$session"
done
for _ in $(seq 300); do
    [ -z "$(spawned)" ] && break
    sleep 0.1
done
