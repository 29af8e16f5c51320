#!/bin/sh
# Usage: build.sh FOLDER [ARCHITECTURE...]
# Builds FOLDER/ARCHITECTURE.elf, a MicroPython for qemu-user. See README.md.
set -eu

SUITE=trixie # the Debian release whose MicroPython is built

rig=$(cd "$(dirname "$0")" && pwd)
mkdir -p "${1:?name a folder to build in}"
cd "$1"
shift

# From the mirror that this machine uses, with lists of our own: apt's are neither read nor changed.
download_source() {
  codename=$(. /etc/os-release && echo "$VERSION_CODENAME")
  mirror=$(apt-get indextargets --no-release-info --format '$(REPO_URI)' "Release: $codename" | head -n 1)
  keyring=/usr/share/keyrings/debian-archive-keyring.gpg
  mkdir -p lists/partial sources
  echo "deb-src [signed-by=$keyring] ${mirror:?apt has no source for $codename} $SUITE main" >sources/debian.list
  set -- -qq -o Dir::Etc::SourceList=/dev/null -o Dir::Etc::SourceParts="$PWD/sources" \
    -o Dir::State::Lists="$PWD/lists" -o Dir::Cache="$PWD"
  apt-get "$@" update --error-on=any && apt-get "$@" source --download-only micropython
}

if [ ! -d micropython ]; then
  mkdir -p download/unpacked
  (cd download && download_source) >download.log 2>&1 || { cat download.log >&2 && exit 1; }
  tar -xf download/micropython_*.orig.tar.* -C download/unpacked --strip-components=1
  mv download/unpacked micropython
  rm -r download
fi

# make cannot take paths with spaces, so it sees only relative ones.
cp -Rp "$rig"/. .
for architecture in ${*:-xtensawin rv32imc armv7emsp}; do
  make --silent --jobs="$(nproc)" ARCH="$architecture" "$architecture.elf" >/dev/null
done
