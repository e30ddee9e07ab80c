# shellcheck shell=bash
# Sourced after packages.sh. Sets up what builds a release for x86_64 or aarch64, on x86-64.

# Usage: use_toolchain ARCHITECTURE
# Sets `toolchain`, its folder, and `tools`, the start of its programs' paths.
use_toolchain() {
  local platform=linux-${1/x86_64/64}
  need_from_conda_forge "build/toolchains/$1" "gxx_impl_$platform=14.3" "sysroot_$platform=2.28"
  toolchain=$PWD/build/toolchains/$1
  tools=$toolchain/bin/$1-conda-linux-gnu-
  # As conda-forge sets it up, GCC writes its own folder into the run path of all that it links.
  sed -i 's/%{!static:-rpath [^}]*}//' "$toolchain"/lib/gcc/*/*/specs
}

# Makes $toolchain/runtime, with the libstdc++.so that the shared libraries are linked to. A
# cluster's own is too old for C++20, so they have a private copy. But the heap and the count of
# exceptions in flight must be the program's, so those few functions, which every libstdc++ has,
# stay the system's.
need_cxx_runtime() {
  local folder=$toolchain/runtime
  [ ! -e "$folder/libstdc++.so" ] || return 0
  mkdir -p "$folder"
  cp "$("${tools}g++" -print-file-name=libstdc++.a)" "$folder/private.a"
  "${tools}ar" t "$folder/private.a" | grep -E '^(eh_globals|(new|del)_op.*)\.o$' |
    xargs "${tools}ar" d "$folder/private.a"
  echo "INPUT($folder/private.a $("${tools}g++" -print-file-name=libstdc++.so))" >"$folder/libstdc++.so"
}

# Builds libdw, and the libelf and zlib that it needs, as static libraries in $toolchain/libdw.
need_static_libdw() {
  local sources=$PWD/build/toolchains/sources prefix=$toolchain/libdw host=${tools##*/} part
  need_debian_sources build/toolchains/sources elfutils zlib
  [ ! -e "$prefix/lib/libelf.a" ] || return 0
  echo "Building libdw in $prefix"
  rm -rf "$prefix"
  mkdir -p "$prefix"/{zlib,elfutils,lib,include/elfutils}
  (
    export CC=${tools}gcc AR=${tools}ar RANLIB=${tools}ranlib MAKEFLAGS
    export CFLAGS="-O2 -fPIC -w -ffunction-sections -ffile-prefix-map=$sources=."
    MAKEFLAGS=-j$(nproc)
    cd "$prefix/zlib" && quietly "$sources/zlib/configure" --static --prefix="$prefix" &&
      quietly make install && cd ../elfutils &&
      quietly "$sources/elfutils/configure" --host="${host%-}" --without-{bzlib,lzma,zstd} \
        --disable-{nls,debuginfod,libdebuginfod,demangler,dependency-tracking} \
        "CPPFLAGS=-I$prefix/include" "LDFLAGS=-L$prefix/lib" || exit 1
    for part in lib/eu libelf/elf libcpu/cpu backends/ebl_backends libebl/ebl libdwelf/dwelf \
      libdwfl/dwfl; do
      quietly make -C "${part%/*}" "lib${part#*/}.a"
    done
    quietly make -C libdw known-dwarf.h
    quietly make -C libdw libdw.a
  )
  cp "$sources"/elfutils/{libelf/{libelf,gelf}.h,libdw/dwarf.h} "$prefix/include"
  cp "$sources"/elfutils/{libdw/libdw.h,libdwfl/libdwfl.h} "$prefix/include/elfutils"
  cp "$prefix/elfutils/libdw/libdw.a" "$prefix/lib"
  echo "GROUP($prefix/elfutils/libelf/libelf.a $prefix/elfutils/lib/libeu.a $prefix/lib/libz.a)" \
    >"$prefix/lib/libelf.a"
}
