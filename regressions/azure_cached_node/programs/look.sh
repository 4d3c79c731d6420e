#!/bin/sh
# Usage: look.sh JOURNAL_URL JOB_PID PROGRESS_FILE. Prints the journal, then the job's state, a line each.
curl --silent --show-error --fail --retry 30 --retry-delay 1 --retry-connrefused "$1" || exit
echo
kill -0 "$2" 2>/dev/null || grep -qs '^ran on' "$3" || { echo died; exit; }
cat "$3" 2>/dev/null || echo starts
