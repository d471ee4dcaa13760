#!/bin/bash
# Proves that `make demo` and `make test` work on a bare Debian: it runs them on the committed tree, in a new
# debootstrap root. Run it as root. The folder is kept, and a second run carries on in it.
#
# usage: fresh_root.sh FOLDER [SUITE [LLVM_VERSION]]
set -euo pipefail
[ $# -ge 1 ] || { sed -n 's/^# usage/usage/p' "$0" >&2 && exit 2; }
root=$(realpath "$1") suite=${2:-stable} llvm=${3:-}
cd "$(dirname "$0")/.."

if [ ! -x "$root/usr/bin/make" ]; then
    echo debootstrap | scripts/install_packages.sh /dev/stdin
    debootstrap --variant=minbase --include=make "$suite" "$root" ${DEBIAN_MIRROR:+"$DEBIAN_MIRROR"}
    cp /etc/hosts "$root/etc/hosts"
    echo force-unsafe-io >"$root/etc/dpkg/dpkg.cfg.d/unsafe-io"
fi
mkdir -p "$root/tenon"
git archive HEAD | tar --extract --directory "$root/tenon"

# /proc is mounted in a namespace of its own, so that nothing stays mounted in the folder.
unshare --mount-proc="$root/proc" chroot "$root" env -i HOME=/root PATH=/usr/sbin:/usr/bin:/sbin:/bin \
    ${http_proxy:+"http_proxy=$http_proxy"} ${llvm:+"LLVM_VERSION=$llvm"} \
    sh -ec 'cd /tenon; make demo; make test'
