// Command provider-ipam makes the writes that Crossplane cannot: it keeps the
// ledger, and pins tenants' Services.
package main

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"os"
	runtimedebug "runtime/debug"
	"time"

	"github.com/crossplane/crossplane-runtime/v2/pkg/logging"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/config"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	"sigs.k8s.io/controller-runtime/pkg/leaderelection"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/log/zap"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/manager/signals"
	ctrlmetrics "sigs.k8s.io/controller-runtime/pkg/metrics"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"ipam.cozystack.io/configuration-ipam/providers/ipam/internal/lease"
	"ipam.cozystack.io/configuration-ipam/providers/ipam/internal/ready"
	"ipam.cozystack.io/configuration-ipam/providers/ipam/kube"
	"ipam.cozystack.io/configuration-ipam/providers/ipam/metrics"
)

var (
	metricsAddress = flag.String("metrics-address", ":8080", "Where to serve metrics. 0 turns them off.")
	healthAddress  = flag.String("health-address", ":8081", "Where to serve /healthz and /readyz.")
	leaderElection = flag.Bool("leader-election", true, "Work only while holding a lease.")
	leaseNamespace = flag.String("leader-election-namespace", cmp.Or(os.Getenv("POD_NAMESPACE"), "crossplane-system"), "The namespace of the lease. Crossplane sets POD_NAMESPACE.")
	leaseDuration  = flag.Duration("lease-duration", defaultLease, "How long a dead leader's lease lasts. A leader stops trying to renew after two thirds of this.")
	retentionDays  = flag.Uint("history-retention-days", 400, "How many days after its end a record of who had an address is kept. 0 keeps it for ever.")
	debug          = flag.Bool("debug", false, "Log lost races too.")
	awaitInstall   = flag.Duration("await-install", 0, "Do no work: wait this long for the packages given as Kind/name to run, and for a claim to be able to bind.")
)

const (
	// defaultLease is Crossplane's own. With the usual 15 seconds, a burst of claims can slow
	// the API server so much that each new leader loses the lease before it has read the cluster.
	defaultLease = time.Minute
	// leasePoll keeps the handover prompt when a leader gives the lease up, as in an upgrade.
	leasePoll = 2 * time.Second
)

// gcPercent is half of Go's default: the heap is nearly all cache, and the
// provider's processor time is small beside the API server's.
const gcPercent = 50

// maxRetentionDays keeps a retention within what a time.Duration holds.
const maxRetentionDays = 100_000

func main() {
	flag.Parse()
	if os.Getenv("GOGC") == "" {
		runtimedebug.SetGCPercent(gcPercent)
	}
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, kube.Name+":", err)
		os.Exit(1)
	}
}

func run() error {
	logger := zap.New(zap.UseDevMode(*debug))
	ctrllog.SetLogger(logger)
	klog.SetLogger(logger)

	if *awaitInstall > 0 {
		return await()
	}
	signalled := signals.SetupSignalHandler()
	ctx, stop := context.WithCancelCause(signalled)
	defer stop(nil)
	mgr, err := newManager(stop)
	if err != nil {
		return err
	}
	bindTimes := metrics.NewBindTimes()
	controller, err := kube.NewController(mgr, logging.NewLogrLogger(logger), bindTimes.Observe)
	if err != nil {
		return err
	}
	if err := ctrlmetrics.Registry.Register(metrics.Collector{View: controller.View, Whole: controller.Started, BindTimes: bindTimes}); err != nil {
		return fmt.Errorf("cannot register the metrics: %w", err)
	}
	if err := mgr.Add(controller); err != nil {
		return fmt.Errorf("cannot add the controller: %w", err)
	}
	retention := time.Duration(min(*retentionDays, maxRetentionDays)) * 24 * time.Hour //nolint:gosec // It is bounded.
	if err := mgr.Add(kube.Expiry{Reader: mgr.GetAPIReader(), Writer: mgr.GetClient(), Retention: retention, Log: logging.NewLogrLogger(logger)}); err != nil {
		return fmt.Errorf("cannot add the expiry of records: %w", err)
	}
	if err := mgr.Start(ctx); err != nil || signalled.Err() != nil {
		return err
	}
	return context.Cause(ctx)
}

func await() error {
	cfg, err := config.GetConfig()
	if err != nil {
		return fmt.Errorf("cannot find the cluster: %w", err)
	}
	c, err := client.New(cfg, client.Options{})
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(signals.SetupSignalHandler(), *awaitInstall)
	defer cancel()
	return ready.Waiter{Client: c, Progress: os.Stdout}.Await(ctx, flag.Args())
}

// newManager returns a manager that calls stop if another replica takes its lease.
func newManager(stop context.CancelCauseFunc) (manager.Manager, error) {
	cfg, err := config.GetConfig()
	if err != nil {
		return nil, fmt.Errorf("cannot find the cluster: %w", err)
	}
	// The API server warns about the name of Crossplane's finalizer on every new entry.
	cfg.WarningHandlerWithContext = ctrllog.NewKubeAPIWarningLogger(ctrllog.KubeAPIWarningLoggerOptions{Deduplicate: true})
	scheme, err := kube.Scheme()
	if err != nil {
		return nil, err
	}
	lock := &lease.Lock{Stop: stop}
	election := leaderelection.Options{
		LeaderElection:          *leaderElection,
		LeaderElectionID:        kube.Name,
		LeaderElectionNamespace: *leaseNamespace,
		RenewDeadline:           *leaseDuration * 2 / 3,
	}
	mgr, err := manager.New(cfg, manager.Options{
		Scheme:                              scheme,
		Cache:                               kube.CacheOptions(),
		Metrics:                             metricsserver.Options{BindAddress: *metricsAddress},
		HealthProbeBindAddress:              *healthAddress,
		LeaderElection:                      election.LeaderElection,
		LeaderElectionID:                    election.LeaderElectionID,
		LeaderElectionResourceLockInterface: lock,
		LeaderElectionReleaseOnCancel:       true,
		LeaseDuration:                       leaseDuration,
		RenewDeadline:                       &election.RenewDeadline,
		RetryPeriod:                         new(min(*leaseDuration/7, leasePoll)),
	})
	if err != nil {
		return nil, fmt.Errorf("cannot create the manager: %w", err)
	}
	// The lock posts its events through the manager, and is first used when that starts.
	lock.Elected = mgr.Elected()
	if lock.Interface, err = leaderelection.NewResourceLock(rest.CopyConfig(cfg), mgr, election); err != nil {
		return nil, fmt.Errorf("cannot set up the lease: %w", err)
	}
	// Readiness cannot wait for the XRDs: their package waits for the provider.
	if err := mgr.AddReadyzCheck("ping", healthz.Ping); err != nil {
		return nil, err
	}
	return mgr, mgr.AddHealthzCheck("ping", healthz.Ping)
}
