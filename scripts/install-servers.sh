#!/bin/sh
# Installs the servers that the cluster tests start: Apache Kafka, PostgreSQL
# and SeaweedFS. It needs Java 17, Maven and micromamba, and does nothing for
# a server that is already there.
set -eu
cd "$(dirname "$0")/.."
dir=${KERF_SERVERS:-$PWD/.cache/servers}
mkdir -p "$dir"

kafka() {
	cmp -s test/servers/pom.xml "$dir/kafka/pom.xml" && return
	rm -rf "$dir/kafka"
	mvn --quiet --batch-mode -f test/servers/pom.xml -DincludeScope=runtime -DoutputDirectory="$dir/kafka" \
		org.apache.maven.plugins:maven-dependency-plugin:3.6.1:copy-dependencies
	cp test/servers/pom.xml "$dir/kafka/"
}

seaweedfs() {
	[ -x "$dir/seaweedfs/bin/weed" ] ||
		micromamba create --quiet --yes --prefix "$dir/seaweedfs" --channel conda-forge seaweedfs=4.18
}

postgres() {
	command -v initdb >/dev/null || ls /usr/lib/postgresql/*/bin/initdb >/dev/null 2>&1 && return
	if [ "$(id -u)" != 0 ]; then
		echo "Install PostgreSQL's server (Debian: apt-get install postgresql), or put its initdb on PATH." >&2
		return 1
	fi
	apt-get update -qq
	DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends postgresql
}

kafka &
first=$!
seaweedfs &
second=$!
postgres
wait "$first"
wait "$second"
