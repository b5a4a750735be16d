apiVersion: 1
datasources:
  - name: Kerf
    uid: kerf
    type: loki
    access: proxy
    url: http://federator-1:3100
    isDefault: true
