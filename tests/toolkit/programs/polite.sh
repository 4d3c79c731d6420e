#!/bin/sh
# Leaves a note when it is asked to end.
trap 'sleep 1; echo goodbye >farewell; exit' TERM
touch listening
while true; do sleep 0.1; done
