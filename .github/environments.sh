#!/bin/bash
# Carries built environments between runners. They live in a Docker volume, which actions/cache cannot see.
#   environments.sh pack     copies the volume and the node image into $RAY_BISECT_HOME/cache/packed
#   environments.sh unpack   puts them back into the engine, if that folder is there
set -euo pipefail

# Without a home of its own there is nothing that a cache could have restored.
[[ ${RAY_BISECT_HOME:-} || ${1:-} != unpack ]] || exit 0
cache="${RAY_BISECT_HOME:?must name the home of ray-bisect}/cache"
packed="$cache/packed"

tar_in_volume() {
    docker run --rm --interactive --network none --volume "$volume:/store" --entrypoint tar "$image" \
        --directory /store --numeric-owner "$@"
}

case "${1:-}" in
pack)
    volume=$(docker volume ls --quiet --filter "label=ray-bisect.home=$cache" | sed -n 1p)
    image=$(docker image ls --format '{{.Repository}}:{{.Tag}}' ray-bisect-node | sed -n 1p)
    [[ $volume && $image ]] || exit 0
    mkdir -p "$packed"
    docker image save --output "$packed/image.tar" "$image"
    tar_in_volume --create . </dev/null >"$packed/store.tar"
    # The home's notes vouch only for a volume with these labels.
    # shellcheck disable=SC2016
    docker volume inspect --format '{{range $name, $value := .Labels}}--label={{$name}}={{println $value}}{{end}}' \
        "$volume" | grep . >"$packed/labels"
    echo "$volume $image" >"$packed/names"
    ;;
unpack)
    [[ -f $packed/names ]] || exit 0
    read -r volume image <"$packed/names"
    mapfile -t labels <"$packed/labels"
    docker image load --quiet --input "$packed/image.tar"
    docker volume create "${labels[@]}" "$volume"
    tar_in_volume --extract <"$packed/store.tar"
    # Every shard must plan from today's list of releases.
    rm -rf "$packed" "$cache/releases"
    ;;
*)
    echo "Usage: $0 pack|unpack" >&2
    exit 2
    ;;
esac
