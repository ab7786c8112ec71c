#!/bin/bash
# Builds and runs the image with docker where an engine answers, and with buildah otherwise.
#   image.sh build | demo | test [PYTEST ARGS] | base
#   image.sh run INPUT_FOLDER OUTPUT_FOLDER SPARKCF_ARGS...
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)

if docker info > /dev/null 2>&1; then
    engine=docker
elif command -v buildah > /dev/null; then
    engine=buildah
    # These two need no overlay file system and no container runtime.
    export STORAGE_DRIVER=${STORAGE_DRIVER:-vfs} BUILDAH_ISOLATION=${BUILDAH_ISOLATION:-chroot}
else
    echo "Start Docker, or install buildah (apt install buildah)." >&2
    exit 1
fi

build() { # stage, tag
    "$engine" build --file "$root/docker/Dockerfile" --target "$1" --tag "$2" \
        ${BASE:+--build-arg "BASE=$BASE"} \
        ${PIP_CERT:+--secret "id=certificates,src=$PIP_CERT"} "$root"
}

options=(--env SPARKCF_JDBC_PASSWORD) # by name, so that no process list shows it
run() { # image, arguments
    local image=$1 entrypoint
    shift
    if [ "$engine" = docker ]; then
        docker run --rm "${options[@]}" "$image" "$@"
        return
    fi
    container=$(buildah from --pull-never "$image")
    trap 'buildah rm "$container" > /dev/null' EXIT
    # buildah run ignores the image's entry point.
    read -ra entrypoint <<< "$(buildah inspect --format \
        '{{range .OCIv1.Config.Entrypoint}}{{.}} {{end}}' "$container")"
    buildah run "${options[@]}" "$container" -- "${entrypoint[@]}" "$@"
}

# The job runs as the caller, root included, so it can write wherever the caller could.
mount_output() {
    mkdir -p "$1"
    options+=(--volume "$(cd "$1" && pwd):/output")
    if [ "$engine" = docker ]; then
        options+=(--user "$(id -u):$(id -g)")
    else
        options+=(--user 0) # under buildah, rootless or not, that is the caller
    fi
}

base() {
    folder=$(mktemp -d)
    trap 'rm -rf --one-file-system "$folder"' EXIT
    chmod 755 "$folder"
    debootstrap --variant=minbase bookworm "$folder"
    rm -rf "$folder"/var/cache/apt/archives/*.deb "$folder"/var/lib/apt/lists/*
    if [ "$engine" = docker ]; then
        tar -C "$folder" -c . | docker import - sparkcf-base
    else
        container=$(buildah from scratch)
        buildah add "$container" "$folder" /
        buildah config --env PATH=/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin "$container"
        buildah commit --rm "$container" sparkcf-base
    fi
}

case ${1:-} in
    base) base ;;
    build) build job sparkcf ;;
    demo)
        mount_output demo-output
        run sparkcf demo --output /output
        ;;
    run)
        options+=(--volume "$(cd "$2" && pwd):/input:ro")
        mount_output "$3"
        run sparkcf "${@:4}"
        ;;
    test)
        build test sparkcf-test
        run sparkcf-test "${@:2}"
        ;;
    *) sed -n '2,4s/^# //p' "$0" >&2 && exit 2 ;;
esac
