// Package lease stops a leader that has been replaced. Left alone, client-go tries to
// renew until its deadline, and all that time two replicas would undo each other's attempts.
package lease

import (
	"context"
	"fmt"

	"k8s.io/client-go/tools/leaderelection/resourcelock"
)

// A Lock notices that another replica has taken the lease from this one.
type Lock struct {
	resourcelock.Interface

	// Elected is closed once this replica has become the leader.
	Elected <-chan struct{}
	// Stop is called with the cause.
	Stop context.CancelCauseFunc
}

// Get reads the lease, which a leader does whenever a renewal has failed. For a replaced leader
// it fails, or client-go would give up the successor's lease on the way out.
func (l *Lock) Get(ctx context.Context) (*resourcelock.LeaderElectionRecord, []byte, error) {
	record, raw, err := l.Interface.Get(ctx)
	select {
	case <-l.Elected:
		if err == nil && record.HolderIdentity != "" && record.HolderIdentity != l.Identity() {
			err = fmt.Errorf("leader election lost to %s", record.HolderIdentity)
			l.Stop(err)
		}
	default:
	}
	return record, raw, err
}
