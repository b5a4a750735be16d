version: "2"

run:
  build-tags: [external, cluster]
  relative-path-mode: cfg
  allow-parallel-runners: true

linters:
  default: standard
  enable:
    - depguard
    - errorlint
    - gocritic
    - gosec
    - misspell
    - nolintlint
    - revive
    - unconvert
  settings:
    depguard:
      # Imports point one way: cmd and test -> services -> internal -> gen.
      rules:
        licences:
          deny:
            - { pkg: github.com/grafana/loki, desc: it is under the AGPL }
            - { pkg: github.com/grafana/grafana/, desc: it is under the AGPL }
        shared:
          files: ["${config-path}/internal/**"]
          deny:
            - { pkg: github.com/kerflog/kerf/services, desc: shared code knows no service }
        compose:
          files: ["${config-path}/internal/**", "${config-path}/services/**"]
          deny:
            - { pkg: github.com/kerflog/kerf/cmd, desc: only cmd and test compose services }
            - { pkg: github.com/kerflog/kerf/test, desc: only cmd and test compose services }
        agent: &service
          files: ["${config-path}/services/agent/**"]
          list-mode: lax
          allow: [github.com/kerflog/kerf/services/agent]
          deny:
            - { pkg: github.com/kerflog/kerf/services, desc: services never import each other }
        console:
          <<: *service
          files: ["${config-path}/services/console/**"]
          allow: [github.com/kerflog/kerf/services/console]
        federator:
          <<: *service
          files: ["${config-path}/services/federator/**"]
          allow: [github.com/kerflog/kerf/services/federator]
        gateway:
          <<: *service
          files: ["${config-path}/services/gateway/**"]
          allow: [github.com/kerflog/kerf/services/gateway]
        historical:
          <<: *service
          files: ["${config-path}/services/historical/**"]
          allow: [github.com/kerflog/kerf/services/historical]
        realtime:
          <<: *service
          files: ["${config-path}/services/realtime/**"]
          allow: [github.com/kerflog/kerf/services/realtime]
        rollup:
          <<: *service
          files: ["${config-path}/services/rollup/**"]
          allow: [github.com/kerflog/kerf/services/rollup]
        ruler:
          <<: *service
          files: ["${config-path}/services/ruler/**"]
          allow: [github.com/kerflog/kerf/services/ruler]
    gocritic:
      disabled-checks: [ifElseChain, singleCaseSwitch]
    gosec:
      excludes:
        - G103 # unsafe is kept to a few named files
        - G104 # errcheck does this
        - G115 # encoders convert integers on purpose
        - G204 # tests start programs
        - G301 # the umask decides file modes
        - G302
        - G306
        - G304 # opening the files that the user names is the job
        - G404 # seeded tests and jitter need no secure randomness
        - G602 # misreads most bounds checks
        - G702 # the taint rules flag every path, address and line that a user gives
        - G703
        - G704
        - G705
        - G706
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    generated: strict
    presets: [std-error-handling]
    rules:
      - path: _test\.go
        linters: [gosec]

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/kerflog/kerf]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
