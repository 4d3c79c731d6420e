#!/bin/sh
# Copies one environment out of the store, with the Python whose path is built into its libraries.
set -eu
store=$1 root=$2 environment=${3#"$2"/}
cd "$store"
python=$(find pythons -maxdepth 3 -samefile "$(readlink -f "$environment/bin/python")" | cut -d / -f 1,2)
cp -a --parents "$environment" $python "$root"
