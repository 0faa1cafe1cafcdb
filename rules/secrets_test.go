package rules_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/recod/recod/engine/catalog"
	"github.com/recod/recod/rules"
)

func printedProblems(text string) string {
	_, warnings, err := rules.Load([]rules.File{{Path: "a.yaml", Data: []byte(text)}}, catalog.New())
	return fmt.Sprint(err, warnings)
}

func TestAProblemNeverShowsASecret(t *testing.T) {
	t.Setenv("RECOD_TEST_SECRET", "hunter2")
	const journal = "journal:\n  kafka:\n    brokers: a\n    topic: t\n    tls: true\n    sasl: {mechanism: PLAIN, %s}\n"
	const redis = "stores:\n  r:\n    type: redis\n    servers: a\n"
	for text, want := range map[string]string{
		fmt.Sprintf(journal, "username: u, pasword: hunter2"):                       "a.yaml:6:43: unknown key (hidden)\n  did you mean \"password\"?",
		fmt.Sprintf(journal, "username: u password: hunter2"):                       "a.yaml:6:",
		fmt.Sprintf(journal, "username: u, password:hunter2"):                       "put a space after the colon",
		fmt.Sprintf(journal, "username: u, password: *hunter2"):                     "starts an alias",
		fmt.Sprintf(journal, "username: u, password: a,hunter2"):                    "unknown key",
		fmt.Sprintf(journal, "username: u, password: {hunter2: x}"):                 "this is a map",
		fmt.Sprintf(journal, "password: hunter2"):                                   `"username" is missing`,
		redis + "    timeout: 1s\n      pw:hunter2":                                 "is not a duration",
		redis + "    db: ${RECOD_TEST_SECRET}":                                      "is not a whole number",
		redis + "    password: 'a${hunter2!}'":                                      "environment variable",
		redis + "    password: \"hunter2\n":                                         "not closed",
		redis + "pw: hunter2":                                                       "a.yaml:5:1",
		"\ufeffstores:\r  r: {type: redis, servers: a, pw: hunter2}":                "a.yaml:2:",
		"  params: {}\n  stores:\n    r: {type: redis, servers: a, pw: hunter2}":    "a.yaml:3:",
		"{\"params\": {},\n \"stores\": {\n\"r\": {\"pw\": \"hunter2\"}}}":          "a.yaml:3:",
		"store: {r: {type: redis, pw: hunter2}}":                                    `did you mean "stores"?`,
		"stores: {db: {type: postgres, url: 'postgres://u:hunter2@h/d', tabel: t}}": `did you mean "table"?`,
		"sources: {s: {type: list, key: s, url: 'postgres://u:hunter2@h/d'}}":       "unknown key",
		"alarms:\n  webhook:\n  - htp://h/hunter2":                                  "not an http or https URL",
		"plugins: {p: {command: 'p --key hunter2'}}":                                "a.yaml:1:",
		"params: {a: txt} # password: hunter2":                                      `did you mean "text"?`,
	} {
		if got := printedProblems(text); strings.Contains(got, "hunter2") || !strings.Contains(got, want) {
			t.Errorf("%s\ngives %s\nwant %q and no secret", text, got, want)
		}
	}
}

func TestAProblemAfterAnOperatorsSectionShowsItsLine(t *testing.T) {
	got := printedProblems("stores:\n  local: {size: 1GiB}\nparams:\n  uid: txt\n")
	if !strings.Contains(got, "unknown type \"txt\"\n    uid: txt\n") {
		t.Errorf("the problem is %s", got)
	}
}
