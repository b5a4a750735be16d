// Package httpauth holds the credential and TLS settings that Promtail's clients
// and its Kubernetes discovery have in common.
package httpauth

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net/http"
	"os"
	"strings"
)

// Config says who the agent is to a server, and how it checks the server.
type Config struct {
	BasicAuth       *BasicAuth `yaml:"basic_auth"`
	BearerToken     string     `yaml:"bearer_token"`
	BearerTokenFile string     `yaml:"bearer_token_file"`
	TLS             TLS        `yaml:"tls_config"`
}

// BasicAuth is a user name with a password, or the file that holds it.
type BasicAuth struct {
	Username     string `yaml:"username"`
	Password     string `yaml:"password"`
	PasswordFile string `yaml:"password_file"`
}

// TLS is the client's side of a TLS connection.
type TLS struct {
	CAFile             string `yaml:"ca_file"`
	CertFile           string `yaml:"cert_file"`
	KeyFile            string `yaml:"key_file"`
	ServerName         string `yaml:"server_name"`
	InsecureSkipVerify bool   `yaml:"insecure_skip_verify"`
}

// Authorize adds the credentials to a request. It reads their files each time, as they may be rotated.
func (c Config) Authorize(req *http.Request) error {
	if basic := c.BasicAuth; basic != nil {
		password, err := secret(basic.Password, basic.PasswordFile)
		req.SetBasicAuth(basic.Username, password)
		return err
	}
	token, err := secret(c.BearerToken, c.BearerTokenFile)
	if token != "" {
		req.Header.Set("Authorization", "Bearer "+token)
	}
	return err
}

func secret(value, file string) (string, error) {
	if file == "" {
		return value, nil
	}
	data, err := os.ReadFile(file)
	return strings.TrimSpace(string(data)), err
}

// Build loads the files.
func (c TLS) Build() (*tls.Config, error) {
	config := &tls.Config{ServerName: c.ServerName, InsecureSkipVerify: c.InsecureSkipVerify} //nolint:gosec // off unless the user asks
	if c.CAFile != "" {
		pem, err := os.ReadFile(c.CAFile)
		if err != nil {
			return nil, err
		}
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("%s holds no PEM certificate", c.CAFile)
		}
	}
	if c.CertFile == "" && c.KeyFile == "" {
		return config, nil
	}
	config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
		certificate, err := tls.LoadX509KeyPair(c.CertFile, c.KeyFile)
		return &certificate, err
	}
	_, err := config.GetClientCertificate(nil)
	return config, err
}
