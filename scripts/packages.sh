# shellcheck shell=bash
# Sourced by the other scripts, from the root of the checkout. Installs only what is missing, and
# says so first, so that root is needed only then.

# What building the library and the examples takes.
# shellcheck disable=SC2034
build_packages=(g++ make cmake libopenmpi-dev openmpi-bin libfmt-dev nlohmann-json3-dev
  libutf8proc-dev libcli11-dev libre2-dev libdw-dev libsodium-dev)

need_packages() {
  if ! command -v dpkg-query >/dev/null; then
    echo "This is not Debian, so nothing is installed. These, or their like, are needed: $*"
    return
  fi
  local package missing=() as_root=()
  for package in "$@"; do
    if [ "$(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null)" != installed ]; then
      missing+=("$package")
    fi
  done
  [ ${#missing[@]} -gt 0 ] || return 0
  echo "About to install with apt-get: ${missing[*]}"
  if [ "$(id -u)" != 0 ]; then
    if ! command -v sudo >/dev/null; then
      echo "That needs root, and there is no sudo. Install them, then run this again." >&2
      exit 1
    fi
    as_root=(sudo)
  fi
  "${as_root[@]}" apt-get update -qq
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
}

# Usage: need_from_pypi ENVIRONMENT REQUIREMENTS_FILE
need_from_pypi() {
  local copy=$1/${2//\//-}
  ! cmp -s "$2" "$copy" || return 0
  echo "About to install with pip, into $1: $(grep -v '^#' "$2" | xargs)"
  PIP_ROOT_USER_ACTION=ignore "$1/bin/pip" install -q --disable-pip-version-check -r "$2"
  cp "$2" "$copy"
}

# The Python that the package is built for and tested with, in build/venv.
need_python_tools() {
  need_packages python3-venv python3-dev
  [ -x build/venv/bin/pip ] || python3 -m venv build/venv
  need_from_pypi build/venv scripts/requirements.txt
}

# Usage: need_from_conda_forge FOLDER PACKAGE...
# For what Debian 12 lacks.
need_from_conda_forge() {
  local folder=$1
  shift
  [ "$*" != "$(cat "$folder/installed" 2>/dev/null)" ] || return 0
  if ! command -v micromamba >/dev/null; then
    echo "$folder is installed with micromamba, which is not on the PATH." >&2
    exit 1
  fi
  echo "About to install from conda-forge, into $folder: $*"
  rm -rf "$folder"
  micromamba create -q -y -p "$PWD/$folder" --override-channels -c conda-forge "$@"
  echo "$*" >"$folder/installed"
}

need_intel_mpi() {
  [ ! -e build/intel-mpi/include/gfortran ] || return 0
  echo "About to install with pip, into build/intel-mpi: impi-rt impi-devel"
  build/venv/bin/pip install -q --prefix build/intel-mpi impi-{rt,devel}'==2021.18.*'
  ln -s mpi/gfortran build/intel-mpi/include/gfortran # where its own mpif90 looks for the modules
}

# A Python with the real trainers, for the CPU. PyPI's torch would be several gigabytes.
need_trainers() {
  need_python_tools
  local version # that of build/venv, so that one build of the package serves both
  version=$(build/venv/bin/python -c 'import sys; print("%d.%d" % sys.version_info[:2])')
  need_from_conda_forge build/trainers "python=$version" pip pytorch-cpu=2.10 lightning=2.6 \
    pytorch-ignite=0.5 'jaxlib=0.10.*=*cpu*' jax=0.10 matplotlib-base
  need_from_pypi build/trainers python/tests/trainers/requirements.txt
}

# Unpacked into build/, since installing Debian's package would start a Prometheus server.
need_promtool() {
  [ ! -x build/promtool ] || return 0
  mkdir -p build
  if command -v promtool >/dev/null; then
    ln -sf "$(command -v promtool)" build/promtool
    return
  fi
  echo "About to download Debian's prometheus package, for build/promtool"
  local scratch
  scratch=$(mktemp -d)
  chmod 777 "$scratch" # apt downloads as a user of its own
  [ "$(id -u)" != 0 ] || apt-get update -qq
  (cd "$scratch" && apt-get download -qq prometheus && dpkg-deb -x prometheus_*.deb .)
  mv "$scratch/usr/bin/promtool" build/promtool
  rm -rf "$scratch"
}

# Usage: apt_in SCRATCH deb|deb-src ARCHITECTURE COMMAND...
# Runs a command of apt's in an empty folder, on the machine's own mirrors. Its apt is left as it
# is.
apt_in() {
  local scratch=$1 kind=$2 architecture=$3
  shift 3
  local options=("-oDir::Etc::SourceList=$scratch/list" "-oDir::Cache=$scratch"
    "-oDir::Etc::SourceParts=$scratch/parts" "-oDir::State::Lists=$scratch/lists"
    "-oDir::State::Status=/dev/null" -oAPT::Architecture{,s}"=$architecture")
  if [ ! -e "$scratch/list" ]; then
    mkdir -p "$scratch/lists/partial" "$scratch/parts"
    apt-get indextargets --no-release-info --format "$kind \$(REPO_URI) \$(RELEASE) main" \
      "Release: $(sed -n 's/^VERSION_CODENAME=//p' /etc/os-release)" | sort -u >"$scratch/list"
    quietly apt-get "${options[@]}" update
  fi
  (cd "$scratch" && "$1" "${options[@]}" "${@:2}")
}

# Usage: need_debian_sources FOLDER SOURCE_PACKAGE...
# Unpacks each into FOLDER/SOURCE_PACKAGE.
need_debian_sources() {
  local folder=$1 scratch package
  shift
  [ "$*" != "$(cat "$folder/installed" 2>/dev/null)" ] || return 0
  need_packages dpkg-dev
  echo "About to download Debian's sources, into $folder: $*"
  scratch=$(mktemp -d)
  quietly apt_in "$scratch" deb-src "$(dpkg --print-architecture)" apt-get source "$@"
  rm -rf "$folder"
  mkdir -p "$folder"
  for package in "$@"; do
    mv "$scratch/$package"-*/ "$folder/$package"
    # Tests and documents take most of the room, but the build of elfutils insists on its own.
    [ "$package" = elfutils ] || rm -rf "${folder:?}/$package"/{test,tests,doc,docs,.pc}
  done
  rm -rf "$scratch"
  echo "$*" >"$folder/installed"
}

# Usage: need_debian_files FOLDER ARCHITECTURE PACKAGE...
# Unpacks the packages into FOLDER, with all that they depend on, and runs none of their scripts.
need_debian_files() {
  local folder=$1 architecture=$2 scratch archive
  shift 2
  [ "$*" != "$(cat "$folder/installed" 2>/dev/null)" ] || return 0
  echo "About to download Debian's packages for $architecture, into $folder: $*"
  scratch=$(mktemp -d)
  quietly apt_in "$scratch" deb "$architecture" \
    apt-get install --download-only --yes --no-install-recommends "$@"
  rm -rf "$folder"
  mkdir -p "$folder"
  for archive in "$scratch"/archives/*.deb; do dpkg-deb --extract "$archive" "$folder"; done
  rm -rf "$scratch"
  echo "$*" >"$folder/installed"
}

# The sources of the libraries that rankbar compiles in, in build/sources.
need_dependency_sources() {
  need_debian_sources build/sources fmtlib nlohmann-json3 cli11 utf8proc re2 libsodium
  local re2=build/sources/re2/re2 table
  [ ! -e $re2/perl_groups.cc ] || return 0
  # Debian leaves out the tables that RE2 generates.
  need_packages unicode-data python3-six perl
  for table in unicode_casefold unicode_groups; do
    /usr/bin/python3 -B $re2/make_$table.py >$re2/$table.cc
  done
  perl $re2/make_perl_groups.pl >$re2/perl_groups.cc
}

# Usage: need_pure_python FOLDER PACKAGE...
# They serve any Python from 3.10 on, on any machine.
need_pure_python() {
  local folder=$1
  shift
  [ "$*" != "$(cat "$folder/installed" 2>/dev/null)" ] || return 0
  need_python_tools
  echo "About to install with pip, into $folder: $*"
  rm -rf "$folder"
  build/venv/bin/pip install -q --target "$folder" --no-compile --only-binary :all: --platform any \
    --python-version 3.10 "$@"
  echo "$*" >"$folder/installed"
}

# The machine's CUDA toolkit and NCCL, or else NVIDIA's own packages from PyPI, in build/cuda.
need_cuda() {
  local toolkit=$PWD/build/cuda/nvidia/cu13 wanted=()
  if ! command -v "${CUDACXX:-nvcc}" >/dev/null; then
    export CUDACXX=$toolkit/bin/nvcc
    wanted+=(nvidia-{cuda-{nvcc,crt,runtime,cccl},nvvm}'==13.0.*')
  fi
  if [ ${#wanted[@]} -gt 0 ] || ! grep -qF libnccl.so <(/sbin/ldconfig -p); then
    [ -n "${NCCL_ROOT:-${NCCL_HOME:-}}" ] || wanted+=('nvidia-nccl-cu13==2.28.*')
    export NCCL_ROOT=${NCCL_ROOT:-${NCCL_HOME:-$PWD/build/cuda/nvidia/nccl}}
  fi
  [ "${wanted[*]}" != "$(cat build/cuda/installed 2>/dev/null)" ] || return 0
  [ ${#wanted[@]} -gt 0 ] || return 0
  need_python_tools
  echo "About to install with pip, into build/cuda: ${wanted[*]}"
  rm -rf build/cuda
  build/venv/bin/pip install -q --target build/cuda "${wanted[@]}"
  if [ -d "$toolkit/bin" ]; then # nvcc and CMake expect the layout of an installed toolkit
    ln -s lib "$toolkit/lib64"
    ln -s libcudart.so.13 "$toolkit/lib/libcudart.so"
  fi
  echo "${wanted[*]}" >build/cuda/installed
}

# NVIDIA's own nvml.h, in build/nvml, for the tests to check rankbar's declarations against.
need_nvml_header() {
  [ ! -d build/nvml/nvidia ] || return 0
  echo "About to install with pip, into build/nvml: nvidia-nvml-dev"
  build/venv/bin/pip install -q --target build/nvml 'nvidia-nvml-dev==13.*'
}

# What the presets with the tests need to be built.
need_test_tools() {
  need_packages "${build_packages[@]}" ninja-build ccache gfortran clang pkg-config git \
    libgtest-dev libgmock-dev librapidcheck-dev libbenchmark-dev
  need_python_tools
  need_nvml_header
  need_cuda
}

# Usage: build_preset PRESET
build_preset() {
  quietly cmake --preset "$1"
  cmake --build --preset "$1" --parallel "$(nproc)" | { grep -v '^\[' || true; }
}

# Open MPI refuses root, and more ranks than cores, unless it is told.
allow_mpirun() {
  export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
  export OMPI_MCA_rmaps_base_oversubscribe=1 PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe
}

# Shows what a command printed only if it fails.
quietly() {
  local output
  output=$("$@" 2>&1) || { echo "$output" >&2 && return 1; }
}
