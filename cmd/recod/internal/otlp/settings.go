package otlp

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"

	sdk "go.opentelemetry.io/otel/sdk/trace"
)

// The SDK reads most of the variables by itself. But it replaces a bad value by a default, and prints the value, which may
// be a secret. So this file checks them first.

// settings are what the variables say and the SDK does not read.
type settings struct {
	isOn, usesGRPC bool
	// continues says whether a request's span continues the trace of its caller.
	continues bool
	queueSize int
}

// variable returns the value of an environment variable. The standard makes an empty variable the same as one that is not set.
func variable(name string) string { return strings.TrimSpace(os.Getenv(name)) }

// exporterVariableName names the variable that decides a setting of the exporter. That for traces wins over that for all signals.
func exporterVariableName(setting string) string {
	if variable(forTraces+setting) != "" {
		return forTraces + setting
	}
	return forAll + setting
}

func exporterVariable(setting string) string { return variable(exporterVariableName(setting)) }

func sampler() string {
	return cmp.Or(strings.ToLower(variable("OTEL_TRACES_SAMPLER")), "parentbased_always_on")
}

func samplesByRatio() bool { return strings.HasSuffix(sampler(), "traceidratio") }

const forAll, forTraces = "OTEL_EXPORTER_OTLP_", "OTEL_EXPORTER_OTLP_TRACES_"

// readSettings checks the variables only if tracing is on.
func readSettings() (settings, error) {
	exporter := strings.ToLower(variable("OTEL_TRACES_EXPORTER"))
	isAskedFor := exporter != "" || exporterVariable("ENDPOINT") != ""
	isTurnedOff := exporter == "none" || strings.EqualFold(variable("OTEL_SDK_DISABLED"), "true")
	if !isAskedFor || isTurnedOff {
		return settings{}, nil
	}
	if err := checkAll(); err != nil {
		return settings{}, err
	}
	queueSize, _ := strconv.Atoi(variable("OTEL_BSP_MAX_QUEUE_SIZE"))
	return settings{
		isOn:      true,
		usesGRPC:  strings.EqualFold(exporterVariable("PROTOCOL"), "grpc"),
		continues: !strings.EqualFold(variable("OTEL_PROPAGATORS"), "none"),
		queueSize: cmp.Or(queueSize, sdk.DefaultMaxQueueSize),
	}, nil
}

func checkAll() error {
	problems := []error{
		check("OTEL_SDK_DISABLED", oneOf("true", "false")),
		check("OTEL_TRACES_EXPORTER", oneOf("otlp", "none")),
		check("OTEL_TRACES_SAMPLER", oneOf("always_on", "always_off", "traceidratio",
			"parentbased_always_on", "parentbased_always_off", "parentbased_traceidratio")),
		check("OTEL_PROPAGATORS", checkPropagators),
		check("OTEL_RESOURCE_ATTRIBUTES", pairs(attributeName)),
		check("OTEL_BSP_SCHEDULE_DELAY", wholeNumber(1)),
		check("OTEL_BSP_EXPORT_TIMEOUT", wholeNumber(0)),
		check("OTEL_BSP_MAX_QUEUE_SIZE", wholeNumber(1)),
		check("OTEL_BSP_MAX_EXPORT_BATCH_SIZE", wholeNumber(1)),
	}
	if samplesByRatio() {
		problems = append(problems, check("OTEL_TRACES_SAMPLER_ARG", checkRatio))
	}
	// Only the protocol that applies is checked: other signals may use one that recod lacks.
	problems = append(problems, check(exporterVariableName("PROTOCOL"), oneOf("http/protobuf", "grpc")))
	for _, prefix := range []string{forAll, forTraces} {
		problems = append(problems,
			check(prefix+"ENDPOINT", checkEndpoint),
			check(prefix+"HEADERS", pairs(headerName)),
			check(prefix+"TIMEOUT", wholeNumber(0)),
			check(prefix+"COMPRESSION", checkCompression),
			check(prefix+"INSECURE", oneOf("true", "false")),
			check(prefix+"CERTIFICATE", checkCertificates),
			checkKeyPair(prefix+"CLIENT_CERTIFICATE", prefix+"CLIENT_KEY"),
		)
	}
	return errors.Join(problems...)
}

// check applies a rule to a variable that is set, and names the variable in the error.
func check(name string, rule func(value string) error) error {
	if variable(name) == "" {
		return nil
	}
	if err := rule(variable(name)); err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	return nil
}

func oneOf(choices ...string) func(string) error {
	return func(value string) error {
		if slices.Contains(choices, strings.ToLower(value)) {
			return nil
		}
		last := len(choices) - 1
		return fmt.Errorf("it must be %s or %s, not %.60q", strings.Join(choices[:last], ", "), choices[last], value)
	}
}

// checkCompression insists on lower case, as the SDK does.
func checkCompression(value string) error {
	if value != "gzip" && value != "none" {
		return fmt.Errorf("it must be gzip or none, not %.60q", value)
	}
	return nil
}

func wholeNumber(least int) func(string) error {
	const most = 10_000_000
	return func(value string) error {
		if n, err := strconv.Atoi(value); err != nil || n < least || n > most {
			return fmt.Errorf("it must be a whole number from %d to %d, with no unit, not %.60q", least, most, value)
		}
		return nil
	}
}

func checkRatio(value string) error {
	ratio, err := strconv.ParseFloat(value, 64)
	if err == nil && ratio >= 0 && ratio <= 1 {
		return nil
	}
	return fmt.Errorf("it must be a number from 0 to 1, such as 0.01, not %.60q", value)
}

// checkPropagators accepts other formats beside tracecontext, since one list is often set for all of a site's programs.
func checkPropagators(value string) error {
	names := strings.Split(strings.ToLower(strings.ReplaceAll(value, " ", "")), ",")
	if strings.EqualFold(value, "none") || slices.Contains(names, "tracecontext") {
		return nil
	}
	return fmt.Errorf("recod reads only traceparent, so it must include tracecontext or be none, not %.60q", value)
}

// checkEndpoint does not show the value, which may have a password in it.
func checkEndpoint(value string) error {
	endpoint, err := url.Parse(value)
	switch {
	case err != nil || endpoint.Scheme != "http" && endpoint.Scheme != "https" || endpoint.Hostname() == "":
		return errors.New("it must be a URL that starts with http:// or https://, such as http://localhost:4318")
	case endpoint.User != nil || endpoint.RawQuery != "":
		return errors.New("the URL cannot have a user, a password or a query string; put credentials in " + forAll + "HEADERS")
	}
	return nil
}

var (
	attributeName = regexp.MustCompile(`\S`)
	headerName    = regexp.MustCompile("^[-!#$%&'*+.^_`|~0-9A-Za-z]+$")
)

// pairs returns the rule for a list of NAME=VALUE pairs. Its error does not show them, since a header is often a secret.
func pairs(validName *regexp.Regexp) func(string) error {
	return func(list string) error {
		for i, pair := range strings.Split(list, ",") {
			name, value, hasValue := strings.Cut(pair, "=")
			_, err := url.PathUnescape(value)
			if !hasValue || err != nil || !validName.MatchString(strings.TrimSpace(name)) {
				return fmt.Errorf("entry %d is not NAME=VALUE; separate the entries by commas, and write a value's , as %%2C and its %% as %%25", i+1)
			}
		}
		return nil
	}
}

func checkCertificates(path string) error {
	certificates, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	if !x509.NewCertPool().AppendCertsFromPEM(certificates) {
		return fmt.Errorf("%s has no certificate in PEM format", path)
	}
	return nil
}

func checkKeyPair(certificateVariable, keyVariable string) error {
	certificate, key := variable(certificateVariable), variable(keyVariable)
	switch {
	case certificate == "" && key == "":
		return nil
	case certificate == "" || key == "":
		return fmt.Errorf("%s and %s must be set together", certificateVariable, keyVariable)
	case strings.Contains(key, "PRIVATE KEY"): // The error of opening it as a file would show the key.
		return fmt.Errorf("%s: it must be the path of a file, not the key itself", keyVariable)
	}
	if _, err := tls.LoadX509KeyPair(certificate, key); err != nil {
		return fmt.Errorf("%s and %s: %w", certificateVariable, keyVariable, err)
	}
	return nil
}
