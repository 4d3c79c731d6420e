#!/bin/sh
# Prints what shows that a container has run short of something. Only one version of cgroups is there.
exec 2>/dev/null
cd /sys/fs/cgroup
grep -h '^oom_kill ' memory.events memory/memory.oom_control
sed -n 's/^max /refused_forks /p' pids.events pids/pids.events
stat --file-system --format='free_blocks %a of %S' /tmp
grep -h 'Node memory usage above threshold' /tmp/ray/session_2*/logs/raylet.out | tail -n 100
