#!/usr/bin/env bash
# Usage: install-deps.sh [--missing] [GROUP...]
#
# Installs the Debian or Ubuntu packages that are missing. The groups are build (the default),
# python, demo, test, interop, bench, lint and package. Without root or sudo, or with
# SHARDFS_NO_ROOT=1, the packages are unpacked into .deps/ and the system stays as it is.
#   --missing  only prints their names, or nothing on a system without apt
set -euo pipefail
# shellcheck source=mount-scripts/common.sh
source "$(dirname "$0")/common.sh"

declare -A groups=(
  [build]="g++ cmake ninja-build pkg-config fuse3 libfuse3-dev nlohmann-json3-dev libsqlite3-dev
    libfmt-dev libspdlog-dev libcli11-dev libxxhash-dev libfast-float-dev libutfcpp-dev libcsv-dev
    libutf8proc-dev libarchive-dev libprotozero-dev zlib1g-dev libzstd-dev libisal-dev
    libcurl4-openssl-dev libssl-dev libzip-dev libdeflate-dev libsimdjson-dev libre2-dev
    libmount-dev rapidjson-dev libpugixml-dev libyaml-dev libstb-dev libexif-dev libwebp-dev
    libzimg-dev
    libjpeg-dev libpng-dev libtiff-dev libsndfile1-dev"
  [python]="python3-dev python3-pip-whl ca-certificates"
  [demo]="python3 dataset-fashion-mnist"
  [test]="python3-pip-whl ca-certificates python3-protobuf
    libgtest-dev python3-pytest python3-pytest-xdist python3-numpy python3-pil
    rsync zip unzip zstd vim-tiny procps zsh strace
    python3-fusepy bindfs python3-seccomp exfat-fuse exfatprogs libglib2.0-bin nginx-light openssl"
  [interop]="python3 python3-pip-whl ca-certificates libgomp1 rclone ffmpeg imagemagick squashfuse
    squashfs-tools samba chromium chromium-driver"
  [bench]="python3 python3-pip-whl ca-certificates libgomp1 squashfs-tools squashfuse sqlite3 time libfuse2
    curl rclone zip zstd"
  [lint]="python3 python3-pip-whl ca-certificates git clang clang-format clang-tidy shellcheck"
  [package]="git ccache dpkg-dev file man-db systemd bash-completion"
)
apt_state=$checkout/.deps/apt
records=$checkout/.deps/unpacked # An empty file for each package that is usable from .deps/.

is_present() {
  [[ -e $records/$1 || $(dpkg-query -W -f '${db:Status-Status}' "$1" 2>/dev/null) == installed* ]]
}

# Asks for a password only on a terminal, and only if the user is likely to be let in.
can_sudo() {
  command -v sudo >/dev/null || return 1
  sudo -n true 2>/dev/null || { [[ -t 0 ]] && id -nG | grep -qwE 'sudo|admin|wheel' && sudo -v; }
}

# apt_install APT_COMMAND...: installs the missing packages.
apt_install() {
  # One unreachable source fails the update, though the others may have all that is needed.
  "$@" -qq update || echo "Some package lists could not be updated; trying with the others." >&2
  "$@" -qq install --yes --no-install-recommends "${missing[@]}"
}

# apt still reads the system's sources and status, so it fetches only what the system lacks.
download() {
  mkdir -p "$apt_state"/{lists/partial,cache/archives/partial}
  # The system's hooks need root. Its other settings, such as a proxy, still apply.
  printf '#clear %s;\n' APT::Update::{Pre-Invoke,Post-Invoke,Post-Invoke-Success} >"$apt_state/apt.conf"
  apt_install apt-get -c "$apt_state/apt.conf" -o Debug::NoLocking=1 -o APT::Get::Download-Only=1 \
    -o Dir::State::Lists="$apt_state/lists" -o Dir::Cache="$apt_state/cache"
}

unpack() {
  local folder archive name
  mkdir -p "$records" "$unpacked"/usr/{bin,sbin,lib}
  for folder in bin sbin lib; do ln -sfn "usr/$folder" "$unpacked/$folder"; done
  for archive in "$apt_state"/cache/archives/*.deb; do
    name=$(dpkg-deb --field "$archive" Package)
    [[ ! -e $records/$name ]] || continue
    dpkg-deb --fsys-tarfile "$archive" |
      tar -x -C "$unpacked" --keep-directory-symlink --no-same-owner --no-same-permissions
    fresh+=("$name")
  done
}

# Packages name their files by absolute path. Points those names at the unpacked copies.
relocate() {
  local lib link target script
  lib=$(library_folder)
  mkdir -p "$unpacked$lib/pkgconfig"
  while IFS= read -rd '' link; do
    target=$(readlink "$link")
    if [[ -e $unpacked$target && ! $unpacked$target -ef $link ]]; then
      ln -sfn "$unpacked$target" "$link"
    fi
  done < <(find "$unpacked" -type l -lname '/*' -print0)
  # A -dev package expects its library beside it, though the system may already have that.
  for target in "$lib"/lib*.so.*; do
    [[ -L $unpacked$target || -e $unpacked$target ]] || ln -s "$target" "$unpacked$target"
  done
  find "$unpacked$lib/pkgconfig" -name '*.pc' -type f \
    -exec sed -i "s|^prefix=/usr$|prefix=\${pcfiledir}/../../..|" {} +
  for script in "$unpacked$lib"/lib[cm].so; do
    if [[ -f $script ]]; then sed -i -E "s#(/usr)?${lib#/usr}/##g" "$script"; fi
  done
}

# Gives programs the short names that their packages' installation would.
name_programs() {
  local program
  if [[ -e $unpacked/usr/bin/gcc ]]; then ln -sf gcc "$unpacked/usr/bin/cc"; fi
  for program in "$unpacked"/usr/bin/*-im[67].q16; do
    if [[ -e $program ]]; then ln -sf "$program" "${program%-im*}"; fi
  done
}

missing=() only_lists=''
if [[ ${1:-} == --missing ]]; then only_lists=1 && shift; fi
for group in "${@:-build}"; do
  [[ -v groups[$group] ]] || { usage >&2 && exit 2; }
  for package in ${groups[$group]}; do
    is_present "$package" || missing+=("$package")
  done
done
((${#missing[@]})) || exit 0
if [[ $only_lists ]]; then
  if command -v apt-get >/dev/null; then echo "${missing[*]}"; fi
  exit 0
fi
if ! command -v apt-get >/dev/null; then
  echo "This system has no apt. Going on as if it had its own versions of: ${missing[*]}" >&2
  exit 0
fi

if [[ -z ${SHARDFS_NO_ROOT:-} && $EUID == 0 && -w /var/lib/dpkg ]]; then
  say "Installing ${missing[*]}"
  DEBIAN_FRONTEND=noninteractive apt_install apt-get
elif [[ -z ${SHARDFS_NO_ROOT:-} ]] && can_sudo; then
  say "Installing with sudo: ${missing[*]}"
  apt_install sudo DEBIAN_FRONTEND=noninteractive apt-get
else
  say "Unpacking into .deps/, without root: ${missing[*]}"
  fresh=()
  download
  unpack
  relocate
  name_programs
  (cd "$records" && touch "${fresh[@]}" "${missing[@]}")
fi
