name: kerf
version: ${VERSION}
arch: ${ARCH}
section: admin
maintainer: The Kerf authors
license: Apache-2.0
description: |
  Log platform that stores lines as columns and answers LogQL
  Grafana, logcli and log shippers use it as they would Loki.
depends: [passwd]
umask: 0o022
contents:
  - { src: dist/stage/kerf*, dst: /usr/bin/, file_info: { mode: 0755 } }
  - { src: packaging/kerf.service, dst: /usr/lib/systemd/system/kerf.service, file_info: { mode: 0644 } }
  - { src: deploy/kerf-agent.service, dst: /usr/lib/systemd/system/kerf-agent.service, file_info: { mode: 0644 } }
  - { src: packaging/kerf.yaml, dst: /etc/kerf/kerf.yaml, type: config|noreplace, file_info: { mode: 0640 } }
  - { src: LICENSE, dst: /usr/share/doc/kerf/copyright, file_info: { mode: 0644 } }
  - { src: docs, dst: /usr/share/doc/kerf, type: tree }
scripts:
  postinstall: packaging/postinstall.sh
  preremove: packaging/preremove.sh
