// Package tlsconfig reads the `tls` option of a connection to a server.
package tlsconfig

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"os"

	"github.com/recod/recod/rules/spec"
)

// Option is the `tls` option.
var Option = spec.Option{
	Name: "tls", Is: spec.Either(spec.Flag, spec.Object("TLS", options)),
	Doc: "true to connect with TLS, or a map of the TLS settings ca, cert, key and server_name",
}

var options = []spec.Option{
	{Name: "ca", Is: spec.Path, Doc: "a PEM file of the certificate authorities to trust, in place of the system's"},
	{Name: "cert", Is: spec.Path, Doc: "a PEM file of the client's certificate"},
	{Name: "key", Is: spec.Path, Doc: "a PEM file of the client's private key"},
	{Name: "server_name", Doc: "the name that the server's certificate must have; by default the host in the server's address"},
}

// Settings is the value of a `tls` option. It is comparable.
type Settings struct {
	Enabled       bool
	ServerName    string
	ca, cert, key string // paths of PEM files
}

// Read reads a `tls` option, which may be nil.
func Read(n *spec.Node) Settings {
	if !n.IsMap() {
		return Settings{Enabled: n.Flag()}
	}
	o := n.Options(options...)
	if (o["cert"] == nil) != (o["key"] == nil) {
		n.ReportError("a client certificate needs both cert and key", "give both; they can be the same file")
	}
	serverName, _ := o["server_name"].Text()
	return Settings{Enabled: true, ServerName: serverName, ca: o["ca"].Path(), cert: o["cert"].Path(), key: o["key"].Path()}
}

// Load reads the certificate files. It returns nil if TLS is not enabled.
func (s Settings) Load() (*tls.Config, error) {
	if !s.Enabled {
		return nil, nil
	}
	config := &tls.Config{ServerName: s.ServerName}
	if s.ca != "" {
		authorities, err := os.ReadFile(s.ca)
		if err != nil {
			return nil, err
		}
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM(authorities) {
			return nil, fmt.Errorf("%s has no certificate in PEM form", s.ca)
		}
	}
	if s.cert != "" {
		pair, err := tls.LoadX509KeyPair(s.cert, s.key)
		if err != nil {
			return nil, err
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}
