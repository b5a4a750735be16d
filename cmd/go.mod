module github.com/kerflog/kerf/cmd

go 1.26.0

replace github.com/kerflog/kerf/gen => ../gen

replace github.com/kerflog/kerf/internal => ../internal

replace github.com/kerflog/kerf/services/agent => ../services/agent

replace github.com/kerflog/kerf/services/federator => ../services/federator

replace github.com/kerflog/kerf/services/gateway => ../services/gateway

replace github.com/kerflog/kerf/services/historical => ../services/historical

replace github.com/kerflog/kerf/services/realtime => ../services/realtime

replace github.com/kerflog/kerf/test => ../test

require (
	github.com/KimMachineGun/automemlimit v1.0.2 // indirect
	github.com/alecthomas/kong v1.17.0 // indirect
	github.com/dustin/go-humanize v1.1.0 // indirect
	github.com/pbnjay/memory v0.0.0-20210728143218-7b4eea64cf58 // indirect
	go.yaml.in/yaml/v3 v3.0.6 // indirect
	golang.org/x/sys v0.51.0 // indirect
	golang.org/x/term v0.49.0 // indirect
)
