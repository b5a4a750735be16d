module github.com/kerflog/kerf/services/gateway

go 1.26

replace github.com/kerflog/kerf/gen => ../../gen

replace github.com/kerflog/kerf/internal => ../../internal
