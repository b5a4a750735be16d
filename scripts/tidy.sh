#!/bin/sh
# Rewrites go.work from the go.mod files, points every module at its siblings,
# and tidies each one at the versions that the workspace selects.
set -eu
cd "$(dirname "$0")/.."
root=github.com/kerflog/kerf
modules=$(ls -d gen internal services/* cmd test)

go work use $modules
for module in $modules; do
	up=$(echo "$module" | sed 's|[^/]*|..|g')
	case $module in
	gen) siblings= ;;
	internal) siblings=gen ;;
	services/*) siblings="gen internal" ;;
	*) siblings=$(echo "$modules" | grep -vx "$module") ;;
	esac
	for sibling in $siblings; do
		go mod edit -replace "$root/$sibling=$up/$sibling" "$module/go.mod"
	done
	(cd "$module" && GOWORK=off go mod tidy)
done
go work sync
for module in $modules; do
	(cd "$module" && GOWORK=off go mod tidy)
done
