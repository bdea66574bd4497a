# shellcheck shell=bash
# Finds or installs what the tests and benchmarks start. Sourced from the top of the checkout.

# rustup installs here, and only a login shell has it on the path.
PATH="$PATH:${CARGO_HOME:-${HOME:-}/.cargo}/bin"
if ! command -v cargo >/dev/null; then
  echo "error: cargo is not installed; Tocsin needs Rust 1.95 or later (https://rustup.rs)" >&2
  exit 2
fi

missing=()

# need PROGRAM PACKAGE: the caller starts PROGRAM, which Debian has in PACKAGE.
need() {
  command -v "$1" >/dev/null || missing+=("$2")
}

install_missing() {
  local as_root=(env DEBIAN_FRONTEND=noninteractive)
  command -v apt-get >/dev/null || return
  if ((EUID != 0)); then
    command -v sudo >/dev/null || return
    as_root=(sudo "${as_root[@]}")
  fi
  echo "installing ${missing[*]}" >&2
  local install=("${as_root[@]}" apt-get install -y -qq --no-install-recommends)
  "${as_root[@]}" apt-get update -qq || return
  if [[ " ${missing[*]} " != *" postgresql "* ]]; then
    "${install[@]}" "${missing[@]}"
    return
  fi
  # The package would otherwise make a cluster for the whole system, and start it.
  local setting=/etc/postgresql-common/createcluster.d/tocsin-tests.conf status=0
  "${install[@]}" postgresql-common &&
    "${as_root[@]}" mkdir -p "${setting%/*}" &&
    echo 'create_main_cluster = false' | "${as_root[@]}" tee "$setting" >/dev/null &&
    "${install[@]}" "${missing[@]}" || status=$?
  "${as_root[@]}" rm -f "$setting"
  return "$status"
}

# Prints the folder of PostgreSQL's server programs, which Debian keeps off the path.
postgres_programs() {
  local initdb
  initdb=$(compgen -G '/usr/lib/postgresql/*/bin/initdb' | sort -V | tail -n 1) ||
    initdb=$(command -v initdb) || return
  dirname "$initdb"
}

need_postgres() {
  postgres_programs >/dev/null || missing+=(postgresql)
}

# Installs what the `need` functions found missing, or exits.
install_needed() {
  if ((${#missing[@]} > 0)) && ! install_missing >&2; then
    echo "error: $0 needs these Debian packages, or your system's equivalents: ${missing[*]}" >&2
    echo "Install them, or run this script where it can use apt-get as root or through sudo." >&2
    exit 2
  fi
  missing=()
}

# Puts PgBouncer on the path. Installing its package would start a service and enable it at boot, so
# the package is only unpacked into target/pgbouncer, and what it depends on is installed.
need_pgbouncer() {
  local folder=$PWD/target/pgbouncer as_root=(env DEBIAN_FRONTEND=noninteractive)
  PATH=$PATH:/usr/sbin:$folder/usr/sbin
  ! pgbouncer --version >/dev/null 2>&1 || return 0
  ((EUID == 0)) || as_root=(sudo "${as_root[@]}")
  rm -rf "$folder" && mkdir -p "$folder"
  if ! (cd "$folder" && "${as_root[@]}" apt-get update -qq && apt-get download -qq pgbouncer &&
    "${as_root[@]}" apt-get satisfy -y -qq --no-install-recommends "$(dpkg-deb --field ./*.deb Depends)" &&
    dpkg-deb --extract ./*.deb .) >&2; then
    echo "error: $0 needs pgbouncer on the path. Install it, or run this script where it can use apt-get." >&2
    exit 2
  fi
}

# Checks that this user can mount FUSE in a namespace of its own. Granting that is for the machine's owner.
need_private_mounts() {
  local namespaces=-m
  ((EUID == 0)) || namespaces=-rm
  if ! unshare "$namespaces" sh -c 'test -c /dev/fuse && : <>/dev/fuse'; then
    echo "error: $0 needs to run \`unshare $namespaces\`, and to read and write /dev/fuse." >&2
    echo "Allow both, or run it as root. A container needs --device /dev/fuse and the right to mount." >&2
    exit 2
  fi
}

# pip_install ARGS...: installs into the environment target/python, which it makes if need be.
pip_install() {
  python3 -c 'import ensurepip' 2>/dev/null || missing+=(python3-venv)
  install_needed
  [[ -x target/python/bin/pip ]] || python3 -m venv target/python
  target/python/bin/pip install --quiet --disable-pip-version-check "$@" >&2
}
