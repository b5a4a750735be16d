module github.com/kerflog/kerf/cmd

go 1.26

replace github.com/kerflog/kerf/gen => ../gen

replace github.com/kerflog/kerf/internal => ../internal

replace github.com/kerflog/kerf/services/agent => ../services/agent

replace github.com/kerflog/kerf/services/federator => ../services/federator

replace github.com/kerflog/kerf/services/gateway => ../services/gateway

replace github.com/kerflog/kerf/services/historical => ../services/historical

replace github.com/kerflog/kerf/services/realtime => ../services/realtime

replace github.com/kerflog/kerf/test => ../test

require github.com/alecthomas/kong v1.17.0 // indirect
