#!/bin/sh
# `ray job submit` should fail when its job does. The output proves that the job ran.
ray job submit --address http://127.0.0.1:8265 -- false >output 2>&1
status=$?
cat output
grep -q "failed" output || exit 125
test "$status" -ne 0
