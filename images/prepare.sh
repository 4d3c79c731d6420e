#!/bin/sh
# Turns a base image into a node. It needs a network only if the base lacks one of the commands.
set -eu
PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin
list=$(dirname "$0")/packages.txt

if [ -e /configure-unpacked.sh ]; then
    sh /configure-unpacked.sh
    rm /configure-unpacked.sh
fi

missing() {
    for command in bash tar timeout $(grep -v '^#' "$list" | cut -s -d ' ' -f 2-); do
        command -v "$command" >/dev/null || printf ' %s' "$command"
    done
}

if [ -n "$(missing)" ] && command -v apt-get >/dev/null; then
    export DEBIAN_FRONTEND=noninteractive
    apt-get -o Acquire::Retries=3 update
    grep -v '^#' "$list" | cut -d ' ' -f 1 | xargs apt-get -o Acquire::Retries=3 install -y --no-install-recommends
    rm -rf /var/lib/apt/lists/*
fi
if [ -n "$(missing)" ]; then
    echo "The base image lacks:$(missing)"
    exit 1
fi
if ! getconf GNU_LIBC_VERSION >/dev/null 2>&1; then
    echo "The base image lacks: glibc"
    exit 1
fi

mkdir -p /run/sshd /opt/ray-bisect
ssh-keygen -A
# Ray's cluster launcher sources this file over ssh.
touch /root/.bashrc
