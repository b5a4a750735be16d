// Package peer carries calls between Kerf's own processes.
//
// They have a listener of their own, apart from the public one, so that a
// firewall can tell the two apart and no user's token opens it. A peer proves
// itself with a shared secret, a certificate, or both, and may then read any
// tenant. Calls are Connect over HTTP/2, whose pings find a peer that has frozen
// or vanished within seconds, however long its scans take.
package peer

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"os"
)

const minSecretBytes = 16

// Config says where a node listens for its peers, and how they know each other.
type Config struct {
	Listen    string `name:"peer-listen" placeholder:"ADDR" help:"Address for calls from other nodes and datacenters, as host:port. It needs peer-secret, or peer-cert, peer-key and peer-ca."`
	Advertise string `name:"peer-advertise" placeholder:"ADDR" help:"Address at which other nodes reach peer-listen. Unset means that address, with the machine's name if it names no host."`
	Secret    string `name:"peer-secret" placeholder:"TEXT" help:"A secret of at least 16 bytes that all nodes share. Prefer the variable or the file of settings: other users can see flags."`
	CertFile  string `name:"peer-cert" placeholder:"FILE" help:"This node's certificate for mutual TLS, in PEM. It must be valid for both server and client use."`
	KeyFile   string `name:"peer-key" placeholder:"FILE" help:"The key of peer-cert."`
	CAFile    string `name:"peer-ca" placeholder:"FILE" help:"The authority that signs the nodes' certificates. Any certificate that it signs may read all logs."`
}

// HasCredentials reports whether the node can prove itself to others.
func (c Config) HasCredentials() bool { return c.Secret != "" || c.CertFile != "" }

// Validate reports the first setting that cannot work.
func (c Config) Validate() error {
	for _, addr := range []string{c.Listen, c.Advertise} {
		if _, _, err := net.SplitHostPort(addr); addr != "" && err != nil {
			return fmt.Errorf("--peer-listen and --peer-advertise take host:port: %w", err)
		}
	}
	switch {
	case c.Secret != "" && len(c.Secret) < minSecretBytes:
		return fmt.Errorf("--peer-secret must have at least %d bytes", minSecretBytes)
	case (c.CertFile == "") != (c.KeyFile == "") || (c.CertFile == "") != (c.CAFile == ""):
		return errors.New("mutual TLS needs all of --peer-cert, --peer-key and --peer-ca")
	case c.Listen != "" && !c.HasCredentials():
		return errors.New("--peer-listen needs --peer-secret, or --peer-cert, --peer-key and --peer-ca")
	}
	return nil
}

// tls returns the configuration of both ends, or nil without a certificate.
func (c Config) tls() (*tls.Config, error) {
	if c.CertFile == "" {
		return nil, nil
	}
	cert, err := tls.LoadX509KeyPair(c.CertFile, c.KeyFile)
	if err != nil {
		return nil, fmt.Errorf("read --peer-cert and --peer-key: %w", err)
	}
	pem, err := os.ReadFile(c.CAFile)
	if err != nil {
		return nil, fmt.Errorf("read --peer-ca: %w", err)
	}
	authority := x509.NewCertPool()
	if !authority.AppendCertsFromPEM(pem) {
		return nil, fmt.Errorf("read --peer-ca: %s holds no certificate in PEM", c.CAFile)
	}
	return &tls.Config{
		MinVersion: tls.VersionTLS13, Certificates: []tls.Certificate{cert}, NextProtos: []string{"h2"},
		RootCAs: authority, ClientCAs: authority, ClientAuth: tls.RequireAndVerifyClientCert,
	}, nil
}
