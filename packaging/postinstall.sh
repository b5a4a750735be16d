#!/bin/sh
set -e
[ "$1" = configure ] || exit 0

getent passwd kerf >/dev/null || useradd --system --user-group --home-dir /var/lib/kerf --shell /usr/sbin/nologin kerf
# The settings may come to hold passwords, so only root and the service read them.
[ ! -e /etc/kerf/kerf.yaml ] || chgrp kerf /etc/kerf/kerf.yaml

if [ -d /run/systemd/system ]; then
	systemctl daemon-reload
	systemctl try-restart kerf.service
fi
[ -n "$2" ] || echo "Start Kerf with: systemctl enable --now kerf"
