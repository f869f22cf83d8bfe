package monitoring

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	"sigs.k8s.io/yaml"
)

// A Scrape maps each of our series, spelled as the provider serves it, to its value.
type Scrape map[string]float64

// Get returns all that a metrics endpoint serves.
func Get(ctx context.Context, url string) ([]byte, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return nil, err
	}
	rsp, err := http.DefaultClient.Do(req)
	if err != nil {
		return nil, err
	}
	defer rsp.Body.Close()
	body, err := io.ReadAll(rsp.Body)
	if err != nil {
		return nil, err
	}
	if rsp.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("cannot scrape %s: %s: %s", url, rsp.Status, body)
	}
	return body, nil
}

// Fetch scrapes a metrics endpoint.
func Fetch(ctx context.Context, url string) (Scrape, error) {
	body, err := Get(ctx, url)
	if err != nil {
		return nil, err
	}
	scrape := Scrape{}
	for line := range strings.Lines(string(body)) {
		if !strings.HasPrefix(line, "ipam_") {
			continue
		}
		series, value, _ := strings.Cut(strings.TrimSpace(line), " ")
		if scrape[series], err = strconv.ParseFloat(value, 64); err != nil {
			return nil, fmt.Errorf("cannot read the sample %q: %w", line, err)
		}
	}
	return scrape, nil
}

// ReplayWindow is a range that spans both scrapes of a Replay.
const ReplayWindow = "1h"

// Replay shows promtool one scrape and then, for half an hour, a later one that
// was just taken. It returns an error unless each query then has a result.
func Replay(ctx context.Context, dir string, earlier, later Scrape, queries []string) error {
	const minutes = 30
	input, checks := make([]map[string]any, 0, len(later)), make([]map[string]any, 0, len(queries))
	for series, value := range later {
		first := "_"
		if strings.Contains(series, "_timestamp_seconds") {
			// promtool's clock starts at zero.
			value -= float64(time.Now().Unix())
		} else if was, ok := earlier[series]; ok {
			first = fmt.Sprint(was)
		}
		input = append(input, map[string]any{"series": series, "values": fmt.Sprintf("%s %vx%d", first, value, minutes)})
	}
	for _, query := range queries {
		checks = append(checks, map[string]any{
			// The comparison with zero drops NaN.
			"expr":        fmt.Sprintf("count((%s) >= 0) > bool 0", query),
			"eval_time":   fmt.Sprint(minutes, "m"),
			"exp_samples": []map[string]any{{"labels": "{}", "value": 1}},
		})
	}
	tests, err := yaml.Marshal(map[string]any{
		"rule_files": []string{"rules.yaml"},
		"tests":      []map[string]any{{"interval": "1m", "input_series": input, "promql_expr_test": checks}},
	})
	if err != nil {
		return err
	}
	return RunTests(ctx, dir, tests)
}
