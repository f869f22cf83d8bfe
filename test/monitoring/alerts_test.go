//go:build e2e

package monitoring

import (
	"os"
	"strings"
	"testing"
)

func TestAlerts(t *testing.T) {
	tests, err := os.ReadFile("testdata/alerts.yaml")
	if err != nil {
		t.Fatal(err)
	}
	if err := RunTests(t.Context(), t.TempDir(), tests); err != nil {
		t.Error(err)
	}
	rules, err := ReadRules()
	if err != nil {
		t.Fatal(err)
	}
	for _, alert := range rules.Alerts() {
		if !strings.Contains(string(tests), "- alertname: "+alert.Name+"\n") {
			t.Errorf("testdata/alerts.yaml has no case in which %s fires", alert.Name)
		}
	}
}

func TestReplayRefusesAQueryWithNoResult(t *testing.T) {
	scrape := Scrape{`ipam_claims{class="public",phase="Bound"}`: 0}
	for query, wantResult := range map[string]bool{
		`ipam_claims{phase="Bound"}`: true,
		`ipam_claims{state="Bound"}`: false,
		`ipam_claim`:                 false,
		`ipam_claims / ipam_claims`:  false,
	} {
		if err := Replay(t.Context(), t.TempDir(), scrape, scrape, []string{query}); (err == nil) != wantResult {
			t.Errorf("Replay(%s) = %v; want a result: %t", query, err, wantResult)
		}
	}
}
