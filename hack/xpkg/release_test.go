package xpkg

import (
	"strings"
	"testing"
)

func TestValidate(t *testing.T) {
	for registry, refusal := range map[string]string{
		"ghcr.io/acme":                        "",
		"registry.example.org":                "",
		"127.0.0.1:5000/a.b/c_d":              "",
		"123.dkr.ecr.eu-west-1.amazonaws.com": "",
		"ghcr.io/" + strings.Repeat("a", 49):  "",
		"ghcr.io/" + strings.Repeat("a", 50):  "at most 49",
		"ghcr.io/1password":                   "start with a letter",
		"registry:5000/acme":                  "no dot",
		"ghcr.io/Acme":                        "not a host",
		"ghcr.io/acme/":                       "not a host",
		"https://ghcr.io/acme":                "not a host",
		"acme":                                "not a host",
	} {
		err := Release{Registry: registry, Version: DefaultVersion}.Validate()
		if (err == nil) != (refusal == "") || err != nil && !strings.Contains(err.Error(), refusal) {
			t.Errorf("%s: got %v, want %q", registry, err, refusal)
		}
	}
}
