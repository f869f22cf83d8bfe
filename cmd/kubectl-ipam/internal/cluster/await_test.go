package cluster

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
)

func TestAwaitOnASlowCluster(t *testing.T) {
	type outcome struct {
		Err      error
		Answered int
		Took     time.Duration
	}
	denied := errors.New("denied")
	cases := map[string]struct {
		timeout, latency time.Duration
		done             bool
		err              error
		want             outcome
	}{
		"DoneAtFirst":     {timeout: time.Second, latency: 3 * time.Second, done: true, want: outcome{nil, 1, 3 * time.Second}},
		"NotDoneAtFirst":  {timeout: time.Second, latency: 3 * time.Second, want: outcome{ErrTimeout, 1, 3 * time.Second}},
		"DeniedAtFirst":   {timeout: time.Second, latency: 3 * time.Second, err: denied, want: outcome{denied, 1, 3 * time.Second}},
		"SecondIsCutOff":  {timeout: 5 * time.Second, latency: 3 * time.Second, want: outcome{ErrTimeout, 1, 5 * time.Second}},
		"NoAnswer":        {timeout: time.Second, latency: time.Hour, want: outcome{ErrTimeout, 0, time.Minute}},
		"NoAnswerForLong": {timeout: 2 * time.Minute, latency: time.Hour, want: outcome{ErrTimeout, 0, 2 * time.Minute}},
	}
	for name, tc := range cases {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var got outcome
				start := time.Now()
				got.Err = Await(t.Context(), time.Second, tc.timeout, func(ctx context.Context) (bool, error) {
					select {
					case <-ctx.Done():
						return false, ctx.Err()
					case <-time.After(tc.latency):
						got.Answered++
						return tc.done, tc.err
					}
				})
				got.Took = time.Since(start)
				if diff := cmp.Diff(tc.want, got, cmpopts.EquateErrors()); diff != "" {
					t.Errorf("-want, +got:\n%s", diff)
				}
			})
		})
	}
}
