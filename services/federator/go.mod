module github.com/kerflog/kerf/services/federator

go 1.26

replace github.com/kerflog/kerf/gen => ../../gen

replace github.com/kerflog/kerf/internal => ../../internal

require (
	github.com/coder/websocket v1.8.17 // indirect
	github.com/maypok86/otter/v2 v2.4.0 // indirect
)
