package agent

import (
	"cmp"
	"errors"
	"net/http"
	"net/url"
	"strings"

	"github.com/kerflog/kerf/internal/intake"
	"github.com/kerflog/kerf/internal/tenant"
	"github.com/kerflog/kerf/internal/wire"
	"github.com/kerflog/kerf/services/agent/internal/deliver"
)

// A destination is a receiver, the longest line that it takes, and how to let go of it.
type destination struct {
	deliver.Receiver
	maxLine int
	close   func()
}

func (a *Agent) destination() (destination, error) {
	client := a.settings.Client
	tlsConfig, err := client.TLS.Build()
	if err != nil {
		return destination{}, err
	}
	if len(a.cfg.Kafka.Brokers) > 0 {
		kafka, err := deliver.NewKafka(a.cfg.Kafka, cmp.Or(client.TenantID, tenant.Default), tlsConfig)
		if err != nil {
			return destination{}, err
		}
		return destination{kafka, deliver.KafkaMaxLineBytes, kafka.Close}, nil
	}
	base, err := baseURL(client.URL)
	gateway := &deliver.Gateway{
		URL:    base,
		Client: wire.Client(wire.ClientConfig{Tenant: client.TenantID, TLS: tlsConfig}),
		Authorize: func(req *http.Request) error {
			for name, value := range client.Headers {
				req.Header.Set(name, value)
			}
			return client.Authorize(req)
		},
	}
	// Half, to leave room for metadata taken from the line.
	return destination{gateway, intake.MaxEntryBytes / 2, gateway.Client.CloseIdleConnections}, err
}

// baseURL returns the server's URL, given that or its Loki push URL. A bare host:port means http.
func baseURL(addr string) (string, error) {
	if !strings.Contains(addr, "://") {
		addr = "http://" + addr
	}
	// The error does not quote the address, which may hold a password.
	if u, err := url.Parse(addr); err != nil || u.Host == "" || u.RawQuery != "" || u.Scheme != "http" && u.Scheme != "https" {
		return "", errors.New("the server's address is not a URL such as " + defaultAddr)
	}
	addr = strings.TrimRight(addr, "/")
	return strings.TrimSuffix(strings.TrimSuffix(addr, "/loki/api/v1/push"), "/api/prom/push"), nil
}
