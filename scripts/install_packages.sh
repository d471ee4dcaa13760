#!/bin/sh
# Installs those Debian or Ubuntu packages in the given lists that are missing. Where a release has no LLVM 19, the
# next newer one that it has takes its place. LLVM_VERSION=22 asks for that version.
set -eu

if ! command -v apt-get >/dev/null; then
    echo "This system has no apt. Install its equivalents of these yourself: $(cat "$@" | tr '\n' ' ')" >&2
    exit 0
fi

is_installed() { [ "$(dpkg-query -W -f '${db:Status-Status}' "$1" 2>/dev/null)" = installed ]; }
is_available() { apt-cache policy "$1" | grep -q 'Candidate: [0-9]'; }

# The first version of LLVM that passes a test.
llvm_version() {
    for version in $(seq 19 30); do
        if "$1" "llvm-$version-dev"; then
            echo "$version"
            return
        fi
    done
}

missing() {
    for package in $(echo "$packages" | sed -E "s/-19(-|$)/-${1:-19}\1/"); do
        is_installed "$package" || echo "$package"
    done
}

packages=$(cat "$@")
llvm=${LLVM_VERSION:-$(llvm_version is_installed)}
[ -n "$(missing "$llvm")" ] || exit 0

sudo=
[ "$(id -u)" = 0 ] || sudo=sudo
$sudo apt-get update -qq
llvm=${llvm:-$(llvm_version is_available)}
if [ -z "$llvm" ]; then
    echo "Tenon needs LLVM 19 or newer, which this release lacks. Add the packages of https://apt.llvm.org first." >&2
    exit 1
fi
# shellcheck disable=SC2046
$sudo env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends $(missing "$llvm")
