#!/bin/sh
# Usage: fuzz.sh PATTERN TIME FOLDER...
# Runs each fuzz test whose name matches PATTERN in turn, as go test takes one at a time.
set -eu
cd "$(dirname "$0")/.."
pattern=$1 time=$2
shift 2

grep -rHo --include='*_test.go' '^func Fuzz[A-Za-z0-9_]*' "$@" | sed 's/:func / /' | while read -r file name; do
	if echo "$name" | grep -Eq "$pattern"; then
		echo "== $name in $(dirname "$file")"
		go test "./$(dirname "$file")" -run '^$' -fuzz "^$name\$" -fuzztime "$time"
	fi
done
