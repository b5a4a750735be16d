version: v2
managed:
  enabled: true
  override:
    - file_option: go_package_prefix
      value: github.com/kerflog/kerf/gen
plugins:
  - local: protoc-gen-go
    out: gen
    opt: paths=source_relative
  - local: protoc-gen-connect-go
    out: gen
    opt:
      - paths=source_relative
      - simple
