#!/bin/sh
# Tests an installation as its users meet it: installed.sh BINDIR PKGCONFIGDIR DOCDIR
# shellcheck disable=SC2046 # pkg-config's flags split into words
set -eu
diff -r -x starmeans.1 "$(dirname "$0")/../doc" "$3/doc"
examples=$3/doc/examples
starmeans=$1/starmeans
export PKG_CONFIG_PATH="$2"
unset LD_LIBRARY_PATH
libdir=$(pkg-config --variable=libdir starmeans)
headers=$(pkg-config --variable=includedir starmeans)/starmeans
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

compile() {
    ${CC:-cc} -std=c11 -Wall -Wextra -Wpedantic -Werror "$@"
}

"$starmeans" generate --rows 100000 --dims 8 -k 4 -o rows.npy --quiet
"$starmeans" kmeans rows.npy -k 4 -o kmeans --quiet
"$starmeans" star "$examples/names.txt" --ngrams 3 -o star --quiet
test -s star/clusters.csv

# The library's threads must have room for a program's thread-local variables, however large.
echo '_Thread_local char large[1 << 18];' >locals.c
compile "$examples/files.c" locals.c $(pkg-config --cflags --libs starmeans) -o files
tail -c $((100000 * 8 * 4)) rows.npy >rows.f32
mkdir library
./files rows.f32 8 4 library
cmp kmeans/labels.npy library/labels.npy

# Noise that is uniform in [0, 1) has a variance of 1/12 in each of 8 columns, and each of the four
# groups of 100 rows is a clique.
printf 'k-means: 0.67 squared distance a row\nstar: 4 clusters from 19800 edges\n' >expected
compile "$examples/embedded.c" $(pkg-config --cflags --libs starmeans) -o embedded
./embedded | diff expected -
if [ -e "$libdir/libstarmeans.a" ]; then
    compile -static "$examples/embedded.c" $(pkg-config --cflags starmeans) \
        "$libdir/libstarmeans.a" -lm -pthread -o embedded
    ./embedded | diff expected -
    compile -static "$examples/files.c" -u sm_uring_backend \
        $(pkg-config --static --cflags --libs starmeans) -o files
    ./files rows.f32 8 4 library
    cmp kmeans/labels.npy library/labels.npy
fi

if [ -e "$libdir/libstarmeans.so" ]; then
    nm --dynamic --defined-only --format=just-symbols "$libdir/libstarmeans.so" | sort >exported
    grep -rhoE '\bsm_[a-z0-9_]+' "$headers" | sort -u >public
    comm -23 exported public | diff /dev/null -
fi
echo "the installed program, library and examples work"
