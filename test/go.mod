module github.com/kerflog/kerf/test

go 1.26

replace github.com/kerflog/kerf/cmd => ../cmd

replace github.com/kerflog/kerf/gen => ../gen

replace github.com/kerflog/kerf/internal => ../internal

replace github.com/kerflog/kerf/services/agent => ../services/agent

replace github.com/kerflog/kerf/services/federator => ../services/federator

replace github.com/kerflog/kerf/services/gateway => ../services/gateway

replace github.com/kerflog/kerf/services/historical => ../services/historical

replace github.com/kerflog/kerf/services/realtime => ../services/realtime
