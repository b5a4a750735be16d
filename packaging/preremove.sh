#!/bin/sh
# The logs in /var/lib/kerf stay, also on a purge.
set -e
if [ "$1" = remove ] && [ -d /run/systemd/system ]; then
	systemctl disable --now kerf.service
fi
