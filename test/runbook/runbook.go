// Package runbook runs the commands that a page of the docs gives, so that a
// test cannot pass on steps that a reader would not find there.
package runbook

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"ipam.cozystack.io/configuration-ipam/test/scenario"
	"ipam.cozystack.io/configuration-ipam/test/tools"
)

// patience bounds one section.
const patience = 10 * time.Minute

// A Shell is an administrator's terminal, on whichever control plane is current.
type Shell struct {
	// Dir is the working directory, and is searched for programs.
	Dir string
}

// NewShell returns a shell in an empty folder that lasts as long as the test.
func NewShell(t *testing.T) Shell {
	t.Helper()
	return Shell{Dir: t.TempDir()}
}

// InstallPlugin builds kubectl-ipam from the checkout.
func (s Shell) InstallPlugin(t *testing.T) {
	t.Helper()
	scenario.Must(t, scenario.BuildPlugin(t.Context(), s.Dir))
}

// Follow runs the commands under a heading of a page in docs/, and ends the test
// at the first that fails. env adds variables, as NAME=value.
func (s Shell) Follow(t *testing.T, page, heading string, env ...string) {
	t.Helper()
	root, err := tools.Root()
	scenario.Must(t, err)
	text, err := os.ReadFile(filepath.Join(root, "docs", page))
	scenario.Must(t, err)
	script, err := commands(string(text), heading)
	scenario.Must(t, err)
	kubectl, err := tools.Path(t.Context(), tools.Kubectl)
	scenario.Must(t, err)

	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	cmd := scenario.ControlPlane().Command(ctx, "bash", "-euo", "pipefail", "-c", script)
	cmd.Dir = s.Dir
	cmd.Env = append(append(cmd.Env, env...), "PATH="+s.Dir+":"+filepath.Dir(kubectl)+":"+os.Getenv("PATH"))
	start := time.Now()
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%s, %q: %v\n%s", page, heading, err, out)
	}
	t.Logf("%s, %q took %s", page, heading, time.Since(start).Round(100*time.Millisecond))
}

// commands joins the sh blocks between a heading and the next, of any level.
func commands(markdown, heading string) (string, error) {
	var script strings.Builder
	var section, fence string
	for line := range strings.Lines(markdown) {
		switch text := strings.TrimSpace(line); {
		case fence != "" && text == "```":
			fence = ""
		case fence == "```sh" && section == heading:
			script.WriteString(line)
		case fence != "":
		case strings.HasPrefix(text, "```"):
			fence = text
		case strings.HasPrefix(text, "#"):
			section = strings.TrimLeft(text, "# ")
		}
	}
	if script.Len() == 0 {
		return "", fmt.Errorf("there is no sh block under a heading %q", heading)
	}
	return script.String(), nil
}
