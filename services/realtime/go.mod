module github.com/kerflog/kerf/services/realtime

go 1.26

replace github.com/kerflog/kerf/gen => ../../gen

replace github.com/kerflog/kerf/internal => ../../internal
