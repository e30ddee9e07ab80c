# shellcheck shell=bash
# Sourced first by each rig. Starts the rig again as process 1 of private namespaces whose only
# network is loopback, with a scratch folder in $RIG. When it ends, so does all that it started.

if [ $$ != 1 ]; then
  if ! unshare --net --mount true 2>/dev/null; then
    echo "skipped: $0 needs root, to make private namespaces" >&2
    [ -n "${CI:-}" ] || exit 77
    exit 1
  fi
  RIG=$(mktemp -d)
  export RIG
  trap 'rm -rf "$RIG"' EXIT
  setpriv --pdeathsig KILL unshare --net --uts --ipc --pid --mount-proc --kill-child bash "$0" "$@"
  exit
fi
# Host names and process ids repeat between rigs, and so would MPI's files.
export TMPDIR=$RIG OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
mount -t tmpfs tmpfs /dev/shm
ip link set lo up
