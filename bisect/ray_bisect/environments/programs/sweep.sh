#!/bin/sh
# Removes from the store all but the named environments and what they link to. No build may be running.
set -eu
cd /opt/ray-bisect
mkdir -p environments layers objects pythons
rm -rf incoming
for folder in environments/*; do
    case " $* " in
        *" ${folder#*/} "*) ;;
        *) rm -rf "$folder" ;;
    esac
done
find layers objects -type f -links 1 -delete
for folder in pythons/*; do
    [ -n "$(find "$folder/bin" -type f -links +1 2>/dev/null)" ] || rm -rf "$folder"
done
