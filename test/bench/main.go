// Command bench measures the packages on the local control plane, beside two
// baselines: an XR whose function only sets status, and MetalLB giving a plain
// Service an address. docs/performance.md gives the method.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"ipam.cozystack.io/configuration-ipam/test/controlplane"
)

// sizes say how much each stage does.
type sizes struct {
	samples, few, burst, many int
	rest                      time.Duration
	profiles                  string
}

func main() {
	var size sizes
	flag.IntVar(&size.samples, "samples", 41, "Samples for each latency.")
	flag.IntVar(&size.few, "few", 500, "Attached claims in one namespace, and behind the first latencies.")
	flag.IntVar(&size.burst, "burst", 1000, "Claims at once. Twice as many floor XRs are the baseline.")
	flag.IntVar(&size.many, "many", 5000, "Attached claims behind the second latencies. 0 skips them.")
	flag.DurationVar(&size.rest, "rest", 10*time.Minute, "How long to watch at rest.")
	flag.StringVar(&size.profiles, "profiles", "", "A folder for the API server's CPU profile of each burst.")
	reconciles := flag.Int("reconciles", 100, "Crossplane's --max-concurrent-reconciles.")
	flag.Parse()
	if err := run(size, *reconciles); err != nil {
		fmt.Fprintln(os.Stderr, "error:", err)
		os.Exit(1)
	}
}

func run(size sizes, reconciles int) error {
	if min(size.samples, size.few, size.burst) < 1 {
		return fmt.Errorf("-samples, -few and -burst must be at least 1, not %d, %d and %d", size.samples, size.few, size.burst)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	cp, err := controlplane.Start(ctx, controlplane.Options{
		Progress: os.Stderr,
		Args:     map[string][]string{controlplane.Crossplane: {fmt.Sprint("--max-concurrent-reconciles=", reconciles)}},
	})
	if err != nil {
		return err
	}
	defer cp.Stop()

	b, err := newBench(ctx, cp, size)
	if err == nil {
		err = b.runStages(ctx)
	}
	if err != nil && ctx.Err() == nil {
		cp.StopAndKeepLogs()
		return fmt.Errorf("%w\nlogs are in %s", err, cp.LogDir())
	}
	return err
}
