module github.com/kerflog/kerf/internal

go 1.26.0

replace github.com/kerflog/kerf/gen => ../gen

require github.com/kerflog/kerf/gen v0.0.0-00010101000000-000000000000

require google.golang.org/protobuf v1.36.12 // indirect
