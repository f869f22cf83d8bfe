package importer

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	ipam "ipam.cozystack.io/configuration-ipam/apis/v1alpha1"
	"ipam.cozystack.io/configuration-ipam/cmd/kubectl-ipam/internal/cluster"
	"ipam.cozystack.io/configuration-ipam/cmd/kubectl-ipam/internal/output"
	"ipam.cozystack.io/configuration-ipam/cmd/kubectl-ipam/internal/state"
)

// ErrIncomplete means that a write was refused for some Services.
var ErrIncomplete = errors.New("some Services failed")

// writers bounds the requests in flight.
const writers = 8

// A Runner carries plans out.
type Runner struct {
	Client client.Client
	// Out gets a line for each group as it ends.
	Out io.Writer
	// Poll is the pause between looks at the cluster.
	Poll    time.Duration
	Timeout time.Duration
}

// A snapshot is the cluster at one moment.
type snapshot struct {
	entries  map[string]*ipam.IPAddress
	claims   map[string]*ipam.IPAddressClaim
	services map[string]*corev1.Service
}

// A step is some writes, and the result that has to show before the next step.
type step struct {
	// blocked, if set, describes what has to show before the writes, or is "".
	blocked func(snapshot) string
	write   func(context.Context) error
	// awaited describes what has not shown yet, or is "".
	awaited func(snapshot) string
}

// A task is the steps of one group. Tasks do not wait for each other.
type task struct {
	name, outcome string
	steps         []step

	written bool
	waiting string
}

// advance goes as far as it can on one snapshot, and reports whether it has ended.
func (t *task) advance(ctx context.Context, v snapshot) (bool, error) {
	if t.written {
		if t.waiting = t.steps[0].awaited(v); t.waiting != "" {
			return false, nil
		}
		if t.steps = t.steps[1:]; len(t.steps) == 0 {
			return true, nil
		}
		t.written = false
	}
	if blocked := t.steps[0].blocked; blocked != nil {
		if t.waiting = blocked(v); t.waiting != "" {
			return false, nil
		}
	}
	t.written, t.waiting = true, "the result has not shown yet"
	err := t.steps[0].write(ctx)
	return err != nil, err
}

func (r Runner) run(ctx context.Context, namespace string, tasks []*task) error {
	total, ended, failed := len(tasks), 0, 0
	var mu sync.Mutex
	end := func(t *task, err error) {
		mu.Lock()
		defer mu.Unlock()
		if ended++; err != nil {
			failed, t.outcome = failed+1, "failed: "+output.Line(err.Error())
		}
		t.steps = nil
		_, _ = fmt.Fprintf(r.Out, "[%d/%d] %s %s\n", ended, total, t.name, t.outcome)
	}

	err := cluster.Await(ctx, r.Poll, r.Timeout, func(ctx context.Context) (bool, error) {
		st, err := cluster.Read(ctx, r.Client, cluster.Entries(), cluster.Claims(namespace), cluster.Services(namespace))
		if err != nil {
			return false, err
		}
		v := snapshot{entries: state.Index(st.Entries), claims: state.Index(st.Claims), services: state.Index(st.Services)}
		var group errgroup.Group
		group.SetLimit(writers)
		for _, t := range tasks {
			group.Go(func() error {
				if done, err := t.advance(ctx, v); done && ctx.Err() == nil {
					end(t, err)
				}
				return ctx.Err()
			})
		}
		err = group.Wait()
		tasks = slices.DeleteFunc(tasks, func(t *task) bool { return len(t.steps) == 0 })
		return len(tasks) == 0, err
	})
	for _, t := range tasks {
		_, _ = fmt.Fprintf(r.Out, "%s is not finished: %s\n", t.name, output.Line(t.waiting))
	}
	switch {
	case err != nil:
		return fmt.Errorf("%d of %d are not finished: %w; run the same command again to go on", len(tasks)+failed, total, err)
	case failed > 0:
		return fmt.Errorf("%w (%d of %d): remove the cause and run the same command again", ErrIncomplete, failed, total)
	}
	return nil
}
