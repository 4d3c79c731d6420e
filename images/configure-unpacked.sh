#!/bin/sh
# A bootstrapped base is packages that were only unpacked. Their own install scripts need Perl and take
# a minute; this does the little of their work that a node relies on.
set -eu

cp /usr/share/base-passwd/passwd.master /etc/passwd
cp /usr/share/base-passwd/group.master /etc/group
echo 'sshd:*:100:65534::/run/sshd:/usr/sbin/nologin' >>/etc/passwd
cp /usr/share/base-files/profile /etc/profile
printf 'passwd: files\ngroup: files\nhosts: files dns\n' >/etc/nsswitch.conf
echo 'PermitRootLogin prohibit-password' >/etc/ssh/sshd_config

[ -e /var/run ] || ln -s /run /var/run
[ -e /usr/bin/awk ] || ln -s mawk /usr/bin/awk
[ -e /usr/bin/which ] || [ -e /bin/which ] || ln -s which.debianutils /usr/bin/which
# Scripts name these by either path, as they may on a system where /bin is /usr/bin.
for shell in sh bash; do
    [ -e /usr/bin/$shell ] || ln -s /bin/$shell /usr/bin/$shell
done
ldconfig
