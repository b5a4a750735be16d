#!/bin/sh
# Usage: dist.sh VERSION OS/ARCH...    (make dist sets NFPM and COMMANDS)
# Leaves in dist/ an archive for each platform, a Debian package for each Linux one, and their checksums.
set -eu
cd "$(dirname "$0")/.."
export VERSION="$1"
shift

stage=dist/stage # packaging/nfpm.yaml takes the binaries from here
rm -rf dist
for platform in "$@"; do
	os=${platform%/*} arch=${platform#*/}
	mkdir -p $stage
	GOOS=$os GOARCH=$arch go build -ldflags='-s -w' -o $stage/ $COMMANDS
	cp -R LICENSE CHANGELOG.md README.md docs $stage/
	(cd $stage && tar -czf "../kerf_${VERSION}_${os}_$arch.tar.gz" -- *)
	if [ "$os" = linux ]; then
		ARCH=$arch "$NFPM" package --config packaging/nfpm.yaml --packager deb --target dist/
	fi
	rm -r $stage
done

cd dist
if command -v sha256sum >/dev/null; then sha256sum kerf_*; else shasum -a 256 kerf_*; fi >checksums.txt
cat checksums.txt
