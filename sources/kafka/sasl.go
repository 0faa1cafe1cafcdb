package kafka

import (
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/recod/recod/rules/spec"
)

// The mechanisms are spelled as in Kafka's own sasl.mechanism.
const (
	plainText = "PLAIN"
	scram256  = "SCRAM-SHA-256"
	scram512  = "SCRAM-SHA-512"
)

var mechanisms = spec.OneOf(plainText, scram256, scram512)

var saslOptions = []spec.Option{
	{Name: "mechanism", Is: mechanisms, Doc: "the SASL mechanism that the brokers expect", Required: true},
	{Name: "username", Doc: "the name of the user", Required: true},
	{Name: "password", Doc: "the user's password", Required: true},
	{Name: "allow_cleartext", Is: spec.Flag, Doc: "whether PLAIN may be used without TLS, which sends the password unencrypted", Default: "false"},
}

// login is the value of a `sasl` option.
type login struct{ mechanism, username, password string }

func readLogin(n *spec.Node, encrypted bool) login {
	o := n.Options(saslOptions...)
	l := login{mechanism: o["mechanism"].Chosen("mechanism", mechanisms)}
	l.username, _ = o["username"].Text()
	l.password, _ = o["password"].Text()
	allowCleartext := o["allow_cleartext"].Flag()
	if l.mechanism == plainText && !encrypted && !allowCleartext {
		o["mechanism"].ReportError("PLAIN without TLS would send the password unencrypted",
			"add tls: true; or, if you trust the network, add allow_cleartext: true")
	}
	return l
}

func (l login) sasl() sasl.Mechanism {
	switch l.mechanism {
	case scram256:
		return scram.Auth{User: l.username, Pass: l.password}.AsSha256Mechanism()
	case scram512:
		return scram.Auth{User: l.username, Pass: l.password}.AsSha512Mechanism()
	default:
		return plain.Auth{User: l.username, Pass: l.password}.AsMechanism()
	}
}
