# Sourced by the scripts beside it.

step() { printf '\n== %s (at %d s)\n' "$1" "$SECONDS"; }

# Installs those Debian packages that are missing.
apt_install() {
  dpkg --status "$@" >/dev/null 2>&1 && return
  local sudo=()
  ((EUID == 0)) || sudo=(sudo)
  "${sudo[@]}" apt-get update -qq
  "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "$@"
}
