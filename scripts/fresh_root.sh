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

# Files that have not changed keep their times, so that a second run builds little.
mkdir -p "$root/tenon"
git_folder=$(git rev-parse --absolute-git-dir)
in_copy() { GIT_INDEX_FILE=$root/tenon.index git -C "$root/tenon" --git-dir "$git_folder" --work-tree . "$@"; }
in_copy read-tree HEAD
in_copy update-index -q --refresh
in_copy checkout-index --all --force
in_copy clean -d --force --quiet

# The mounts have a namespace of their own, so none stays in the folder.
unshare --mount-proc="$root/proc" chroot "$root" env -i HOME=/root PATH=/usr/sbin:/usr/bin:/sbin:/bin \
    ${http_proxy:+"http_proxy=$http_proxy"} ${llvm:+"LLVM_VERSION=$llvm"} \
    sh -ec 'mount -t devpts -o newinstance devpts /dev/pts; cd /tenon; make demo; make test'
