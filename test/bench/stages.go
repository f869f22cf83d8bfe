package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
)

const (
	// clients is how many requests are sent at a time.
	clients = 16
	// pause lets the reconciles that trail one sample end before the next.
	pause = 300 * time.Millisecond
)

type action func(context.Context, name) error

// runStages prints each figure as soon as it has it. Each stage leaves its
// objects for the next.
func (b *bench) runStages(ctx context.Context) error {
	if err := b.warmUp(ctx); err != nil {
		return err
	}
	if _, _, err := b.atOnce(ctx, "pairs", b.size.few, b.createPair, b.attached); err != nil {
		return err
	}
	few, err := b.latencies(ctx, b.size.few)
	if err != nil {
		return err
	}
	idle, err := b.bursts(ctx)
	if err != nil {
		return err
	}
	if b.size.many > 0 {
		if err := b.grow(ctx, idle); err != nil {
			return err
		}
		many, err := b.latencies(ctx, b.size.many)
		if err != nil {
			return err
		}
		fmt.Printf("Against %d: claim to Bound %.2fx, annotate to address %.2fx (target 1.3); floor XR %.2fx\n",
			b.size.few, ratio(many.bind, few.bind), ratio(many.attach, few.attach), ratio(many.floor, few.floor))
	}
	return errors.Join(b.memory(), b.atRest(ctx))
}

// warmUp makes Crossplane start its controllers and watches.
func (b *bench) warmUp(ctx context.Context) error {
	names, err := b.names(ctx, "warm-up", 1)
	if err != nil {
		return err
	}
	_, floorErr := timed(ctx, names[0], b.createFloor, b.floorDone)
	_, pairErr := timed(ctx, names[0], b.createPair, b.attached)
	return errors.Join(floorErr, pairErr)
}

func timed(ctx context.Context, n name, act action, m *milestone) (time.Duration, error) {
	start := time.Now()
	if err := act(ctx, n); err != nil {
		return 0, err
	}
	at, err := m.await(ctx, n)
	return at.Sub(start), err
}

func each(ctx context.Context, names []name, act action) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(clients)
	for _, n := range names {
		group.Go(func() error { return act(ctx, n) })
	}
	return group.Wait()
}

type medians struct{ floor, plain, bind, attach time.Duration }

// latencies takes its samples in turn, so that all four see the same machine.
func (b *bench) latencies(ctx context.Context, present int) (m medians, err error) {
	names, err := b.names(ctx, fmt.Sprint("latency-", present), b.size.samples)
	if err != nil {
		return m, err
	}
	steps := []struct {
		act     action
		done    *milestone
		median  *time.Duration
		samples []time.Duration
	}{
		{act: b.createFloor, done: b.floorDone, median: &m.floor},
		{act: b.createClaim, done: b.bound, median: &m.bind},
		{act: b.createPlain, done: b.balanced, median: &m.plain},
		{act: b.annotate, done: b.reserved, median: &m.attach},
	}
	for _, n := range names {
		for i := range steps {
			took, err := timed(ctx, n, steps[i].act, steps[i].done)
			if err != nil {
				return m, err
			}
			steps[i].samples = append(steps[i].samples, took)
			time.Sleep(pause)
		}
	}
	for _, step := range steps {
		slices.Sort(step.samples)
		*step.median = step.samples[len(step.samples)/2].Round(100 * time.Microsecond)
	}
	fmt.Printf("Medians of %d with %d attached claims present: floor XR %s, plain Service %s\n", len(names), present, m.floor, m.plain)
	fmt.Printf("    claim to Bound %s, %.2fx the floor (target 4)\n", m.bind, ratio(m.bind, m.floor))
	fmt.Printf("    annotate to address %s, %.2fx the floor (target 4)\n", m.attach, ratio(m.attach, m.floor))
	return m, nil
}

// atOnce creates n objects in a new namespace as fast as the API server takes them.
func (b *bench) atOnce(ctx context.Context, namespace string, n int, create action, done *milestone) ([]name, time.Duration, error) {
	names, namesErr := b.names(ctx, namespace, n)
	before, err := b.settle(ctx)
	if err := errors.Join(namesErr, err); err != nil {
		return nil, 0, err
	}
	var profiling errgroup.Group
	profiling.Go(func() error { return b.profile(ctx, namespace) })
	start := time.Now()
	if err := each(ctx, names, create); err != nil {
		return nil, 0, err
	}
	created := time.Since(start)
	arrivals := make([]time.Duration, n)
	for i := range names {
		at, err := done.await(ctx, names[i])
		if err != nil {
			return nil, 0, err
		}
		arrivals[i] = at.Sub(start)
	}
	slices.Sort(arrivals)
	var gap time.Duration
	for i := 1; i < n; i++ {
		gap = max(gap, arrivals[i]-arrivals[i-1])
	}
	fmt.Printf("%d %s at once: last %s at %.1fs, %.1fs after the last create; longest gap between two %.1fs\n",
		n, namespace, done.what, arrivals[n-1].Seconds(), (arrivals[n-1] - created).Seconds(), gap.Seconds())
	after, err := b.settle(ctx)
	if err := errors.Join(err, profiling.Wait()); err != nil {
		return nil, 0, err
	}
	after.print(before, n)
	return names, arrivals[n-1], nil
}

// bursts returns the claims that it leaves idle.
func (b *bench) bursts(ctx context.Context) ([]name, error) {
	_, floor, err := b.atOnce(ctx, "floors", 2*b.size.burst, b.createFloor, b.floorDone)
	if err != nil {
		return nil, err
	}
	idle, ours, err := b.atOnce(ctx, "claims", b.size.burst, b.createClaim, b.bound)
	if err != nil {
		return nil, err
	}
	fmt.Printf("    %.2fx the floor (target 1.5)\n", ratio(ours, floor))
	return idle, nil
}

// grow attaches the idle claims, and adds namespaces of pairs until there are many.
func (b *bench) grow(ctx context.Context, idle []name) error {
	if err := b.steadily(ctx, "Services for idle claims", idle, b.createNaming); err != nil {
		return err
	}
	for have := b.size.few + b.size.samples + len(idle); have < b.size.many; have += b.size.few {
		names, err := b.names(ctx, fmt.Sprint("tenant-", have), min(b.size.few, b.size.many-have))
		if err != nil {
			return err
		}
		if err := b.steadily(ctx, fmt.Sprintf("pairs beside %d", have), names, b.createPair); err != nil {
			return err
		}
	}
	_, err := b.settle(ctx)
	return err
}

// steadily keeps the control plane busy without a backlog: each client waits for
// its claim to be attached before it goes on.
func (b *bench) steadily(ctx context.Context, what string, names []name, create action) error {
	start, waits := time.Now(), make(chan time.Duration, len(names))
	if err := each(ctx, names, func(ctx context.Context, n name) error {
		took, err := timed(ctx, n, create, b.attached)
		waits <- took
		return err
	}); err != nil {
		return err
	}
	close(waits)
	var longest time.Duration
	for took := range waits {
		longest = max(longest, took)
	}
	fmt.Printf("%d %s, %d at a time: %.1fs, longest wait %.1fs (target 10)\n", len(names), what, clients, time.Since(start).Seconds(), longest.Seconds())
	return nil
}

func ratio(a, b time.Duration) float64 { return a.Seconds() / b.Seconds() }
