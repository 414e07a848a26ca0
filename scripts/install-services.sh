#!/bin/sh
# Installs what `npm run test:services` needs on Debian. It does nothing for what is there already.
set -eu

as_root() {
  if [ "$(id -u)" -eq 0 ]; then "$@"; else sudo "$@"; fi
}

PATH="$PATH:/usr/sbin"
missing=''
for program in mosquitto pgbouncer kcat chromium; do
  command -v "$program" >/dev/null || missing="$missing $program"
done
ls /usr/lib/postgresql/*/bin/initdb >/dev/null 2>&1 || missing="$missing postgresql"

if [ -n "$missing" ]; then
  # The tests start servers of their own. This policy keeps Debian from starting any as it installs them.
  policy=/usr/sbin/policy-rc.d
  if [ ! -e "$policy" ]; then
    trap 'as_root rm -f "$policy"' EXIT
    trap 'exit 1' HUP INT TERM
    printf '#!/bin/sh\nexit 101\n' | as_root tee "$policy" >/dev/null
    as_root chmod +x "$policy"
  fi
  as_root apt-get update -qq
  # shellcheck disable=SC2086 # one argument for each package
  as_root env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y -qq --no-install-recommends -o DPkg::Lock::Timeout=300 $missing
fi

seaweedfs="${XDG_CACHE_HOME:-$HOME/.cache}/fanfold/seaweedfs"
if ! command -v weed >/dev/null && [ ! -x "$seaweedfs/bin/weed" ]; then
  if ! command -v micromamba >/dev/null; then
    echo 'SeaweedFS is not in Debian: install micromamba, or put its `weed` program on PATH.' >&2
    exit 1
  fi
  micromamba create --yes --quiet --prefix "$seaweedfs" --override-channels --channel conda-forge seaweedfs
fi
