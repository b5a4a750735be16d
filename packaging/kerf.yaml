# The settings of `kerf serve`. /usr/share/doc/kerf/configuration.md lists them all.
data-dir: /var/lib/kerf
