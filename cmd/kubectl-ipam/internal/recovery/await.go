package recovery

import (
	"context"
	"errors"
	"fmt"
	"time"

	ipam "ipam.cozystack.io/configuration-ipam/apis/v1alpha1"
	"ipam.cozystack.io/configuration-ipam/cmd/kubectl-ipam/internal/cluster"
	"ipam.cozystack.io/configuration-ipam/cmd/kubectl-ipam/internal/why"
)

// ErrNotInForce means that a recovered class has a problem of its own.
var ErrNotInForce = errors.New("the class is back, but not ready")

// Await waits until a class is in force. A problem counts once it has lasted
// for grace, as the first passes over a new class may meet one.
func (a Admin) Await(ctx context.Context, name string, timeout, grace time.Duration) error {
	var answer why.Answer
	calm := time.Now()
	err := cluster.Await(ctx, a.Poll, timeout, func(ctx context.Context) (bool, error) {
		st, err := cluster.Read(ctx, a.Client, cluster.Classes())
		if err != nil {
			return false, err
		}
		if answer, err = why.New(st).Class(name); err != nil {
			return false, err
		}
		switch {
		case answer.Level == why.OK, answer.Reason == string(ipam.ReasonOutOfRange):
			return true, nil
		case answer.Level != why.Problem:
			calm = time.Now()
		case time.Since(calm) >= grace:
			return false, ErrNotInForce
		}
		return false, nil
	})
	if errors.Is(err, cluster.ErrTimeout) || errors.Is(err, ErrNotInForce) {
		return fmt.Errorf("%w. %s", err, answer.Summary)
	}
	return err
}
